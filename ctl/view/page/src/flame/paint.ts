// The colour and the label of a cell.
import { tintOf } from "../colours";
import { formatShare } from "../format";
import { shorten } from "../tables/shorten";
import type { Cell } from "./cells";
import { isNoise, titleOf, weightOf } from "./figures";
import { nameOf, ROOT, type Tree } from "./tree";

const LETTER_PIXELS = 6.9;
const PADDING_PIXELS = 8;
/** A namespace, a package or a folder at the start of a name. */
const QUALIFIER = /^[\w$`-]+(?:\.(?!(?:cold|part|isra|constprop|llvm)\b|\d)|::|[+/\\])(?=.)/;
const MORE_HUE = 6;
const LESS_HUE = 214;

export function greyOf(dark: boolean): string {
  return dark ? "hsl(220, 11%, 23%)" : "hsl(220, 14%, 90%)";
}

/** From -1 for what is gone to 1 for what is new. */
export function changeColour(change: number, dark: boolean): string {
  if (change === 0) return greyOf(dark);
  const size = Math.abs(change);
  const [saturation, lightness] = dark ? [28 + 34 * size, 25 + 17 * size] : [70 + 15 * size, 89 - 21 * size];
  return `hsl(${change > 0 ? MORE_HUE : LESS_HUE}, ${saturation}%, ${lightness}%)`;
}

/** Empty for a frame that names none. */
function moduleOf(name: string): string {
  return name.slice(0, Math.max(name.indexOf("!"), 0));
}

/** A function has its module's colour, and a group that of its series in the timeline. */
export function colourOfCell(tree: Tree, cell: Cell, dark: boolean): string {
  if (tree.change) {
    const [base, now] = [weightOf(tree.change.base, cell.boxes), weightOf(tree.now, cell.boxes)];
    return changeColour(isNoise(tree, cell.boxes) || now === base ? 0 : (now - base) / Math.max(now, base), dark);
  }
  if (cell.run || cell.box === ROOT) return greyOf(dark);
  const name = nameOf(tree, cell.box);
  return tintOf((!tree.groups.has(cell.box) && moduleOf(name)) || name, dark);
}

/** Gives up the module, then the parameters, and then the namespaces, until the name fits. */
function fit(name: string, letters: number): string {
  if (name.length <= letters || name.endsWith("!?")) return name;
  let end = shorten(moduleOf(name) ? name.slice(name.indexOf("!") + 1) : name, letters);
  while (end.length > letters && QUALIFIER.test(end)) end = end.replace(QUALIFIER, "");
  return end;
}

export function labelOf(tree: Tree, cell: Cell): string {
  const title = titleOf(tree, cell);
  const letters = (cell.pixels - PADDING_PIXELS) / LETTER_PIXELS;
  if (cell.run) return title.length <= letters ? title : "…";
  if (!tree.groups.has(cell.box)) return fit(title, letters);

  const full = `${title} · ${formatShare(tree.now.total[cell.box]!, tree.now.total[ROOT]!)}`;
  return !tree.change && cell.box !== ROOT && full.length <= letters ? full : title;
}
