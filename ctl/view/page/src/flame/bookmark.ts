// Names a spot so that it is found again in the graph of another window. A deep path would not fit in an address.
import { childrenOf, nameOf, ROOT, type Spot, type Tree } from "./tree";

/** A box's name, a hash of its path, and for a run its two ends. The root's is empty. */
export type Bookmark = string[];

const FNV_PRIME = 0x01000193;

function hashOf(name: string): number {
  let hash = name.length;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), FNV_PRIME);
  return hash;
}

/** Remembers its work, since a recursion has many boxes of one name. */
function pathHasher(tree: Tree): (box: number) => string {
  const byName = new Map<number, number>();
  const byBox = new Map([[ROOT, 1]]);
  return (last) => {
    const path = [];
    let box = last;
    for (; !byBox.has(box); box = tree.parent[box]!) path.push(box);

    let hash = byBox.get(box)!;
    for (const step of path.reverse()) {
      const name = tree.name[step]!;
      if (!byName.has(name)) byName.set(name, hashOf(nameOf(tree, step)));
      hash = Math.imul(hash ^ (hash >>> 15), FNV_PRIME) ^ byName.get(name)!;
      byBox.set(step, hash);
    }
    return `${tree.depth[last]}.${(hash >>> 0).toString(36)}`;
  };
}

export function bookmarkOf(tree: Tree, { box, run }: Spot): Bookmark {
  if (box === ROOT && !run) return [];
  return [nameOf(tree, box), pathHasher(tree)(box), ...(run ?? []).map(String)];
}

/** Undefined if the tree has no such box. */
export function findSpot(tree: Tree, [name, path = "", ...ends]: Bookmark): Spot | undefined {
  if (name === undefined) return { box: ROOT };

  const [number, depth, hash] = [tree.names.indexOf(name), parseInt(path), pathHasher(tree)];
  let box = tree.name.indexOf(number);
  while (box >= 0 && (tree.depth[box] !== depth || hash(box) !== path)) box = tree.name.indexOf(number, box + 1);
  if (box < 0) return undefined;

  const [from = 0, wanted = 0] = ends.map((end) => parseInt(end));
  const to = Math.min(wanted, childrenOf(tree, box).length);
  return from >= 0 && from < to ? { box, run: [from, to] } : { box };
}
