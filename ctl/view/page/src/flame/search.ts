// Which boxes a search finds, and what they weigh.
import { ROOT, type Tree } from "./tree";

export const MATCHES = 2;
const CALLS_A_MATCH = 1;

export interface Found {
  /** By box: one of the two marks, or 0. */
  marks: Uint8Array;
  /** The matches that no other match calls, so that their sum counts each sample once. */
  outermost: number[];
}

/** Finds the functions whose whole name has the text, in any case. Undefined for no text. */
export function search(tree: Tree, text: string): Found | undefined {
  const wanted = text.toLowerCase();
  if (!wanted) return undefined;

  const named = tree.names.map((name) => name.toLowerCase().includes(wanted));
  const marks = new Uint8Array(tree.name.length);
  const outermost = [];
  for (let box = 0, covered = 0; box < marks.length; box++) {
    if (!named[tree.name[box]!] || tree.groups.has(box)) continue;
    marks[box] = MATCHES;
    if (box < covered) continue;
    outermost.push(box);
    covered = tree.end[box]!;
  }
  for (let box = marks.length - 1; box > ROOT; box--) if (marks[box]) marks[tree.parent[box]!] ||= CALLS_A_MATCH;
  return { marks, outermost };
}

/** The widest of the outermost matches; or if `box` is one, the next narrower. */
export function nextMatch(tree: Tree, { outermost }: Found, box: number): number | undefined {
  const ranked = [...outermost].sort((a, b) => tree.width[b]! - tree.width[a]!);
  return ranked[(ranked.indexOf(box) + 1) % ranked.length];
}
