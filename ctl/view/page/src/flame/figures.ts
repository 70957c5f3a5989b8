// What some boxes weigh, as `report` and `diff` would say it.
import { fixed, formatCount, formatShare, formatSize, formatValue, visible } from "../format";
import { boxesOf, nameOf, ROOT, type Side, type Spot, sumOver, type Tree } from "./tree";

export interface Figure {
  label: string;
  text: string;
  value: number;
}

export function titleOf(tree: Tree, { box, run }: Spot): string {
  if (!run) return visible(nameOf(tree, box));
  return `${formatCount(run[1] - run[0])} smaller ${run[1] - run[0] === 1 ? "box" : "boxes"}`;
}

/** In a comparison it is for each second, if the inputs have times. */
export function weightOf(side: Side, boxes: number[], part: "total" | "own" = "total"): number {
  return sumOver(side[part], boxes) / side.seconds;
}

/** As `diff` prints it, but what is small keeps two digits. */
function formatRate({ measure, change }: Tree, value: number): string {
  const each = change?.perSecond ? "/s" : "";
  if (measure.unit === "bytes") return `${formatSize(value)}${each}`;
  const isTime = measure.unit === "nanoseconds";
  const figure = isTime ? value / 1e6 : value;
  const digits =
    figure > 0 && figure < 0.1 ? figure.toLocaleString("en", { maximumSignificantDigits: 2 }) : fixed(figure, 1);
  return `${digits} ${isTime ? "ms" : visible(measure.unit)}${each}`;
}

function share(tree: Tree, label: string, value: number): Figure {
  return {
    label,
    value,
    text: `${formatShare(value, tree.now.total[ROOT]!)} · ${formatValue(value, tree.measure.unit)}`,
  };
}

/** With all that they call: the share, or in a comparison the two sides and the change. */
export function totalsOf(tree: Tree, boxes: number[], part: "total" | "own" = "total"): Figure[] {
  const now = weightOf(tree.now, boxes, part);
  if (!tree.change) return [share(tree, part === "own" ? "Self" : "Total", now)];

  const base = weightOf(tree.change.base, boxes, part);
  const sign = now < base ? "−" : "+";
  const change = `${sign}${formatRate(tree, Math.abs(now - base))}`;
  const relative = base === 0 ? "new" : now === 0 ? "gone" : `${sign}${fixed((100 * Math.abs(now - base)) / base, 1)}%`;
  return [
    { label: "Base", value: base, text: formatRate(tree, base) },
    { label: "Now", value: now, text: formatRate(tree, now) },
    { label: "Change", value: now - base, text: now === base ? "none" : `${change} (${relative})` },
  ];
}

export function figuresOf(tree: Tree, spot: Spot): Figure[] {
  const boxes = boxesOf(tree, spot);
  const figures = totalsOf(tree, boxes);
  if (!spot.run && !tree.groups.has(spot.box)) {
    const own = totalsOf(tree, boxes, "own").at(-1)!;
    figures.push(tree.change ? { ...own, label: "Self change" } : own);
  }
  return figures;
}

/** Undefined where the input does not count its samples, or they are the weight itself. */
export function samplesOf(tree: Tree, spot: Spot): Figure | undefined {
  if (["units", "millionths", "samples"].includes(tree.measure.unit)) return undefined;
  const boxes = boxesOf(tree, spot);
  const value = sumOver(tree.now.samples, boxes);
  const base = tree.change ? `${formatCount(sumOver(tree.change.base.samples, boxes))} in the base, ` : "";
  return { label: "Samples", value, text: `${base}${formatCount(value)}${base && " now"}` };
}

export function shareOfZoom(tree: Tree, boxes: number[], zoomed: number[]): Figure {
  const [part, whole] = [weightOf(tree.now, boxes), weightOf(tree.now, zoomed)];
  return { label: "In zoom", value: part / whole, text: formatShare(part, whole) };
}

export function isNoise(tree: Tree, boxes: number[]): boolean {
  return boxes.every((box) => tree.change?.withinNoise[box]);
}
