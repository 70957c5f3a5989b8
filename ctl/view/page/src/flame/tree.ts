// The boxes of `report --flame` or `diff --flame`, as arrays by box. There may be millions, so none is an object.
import type { Measure, Summary } from "../api";

/** Depth first, with the widest of each caller's boxes first. */
interface Columns {
  names: string[];
  /** The boxes that are no functions. */
  groups: number[];
  depth: number[];
  name: number[];
  exclusive: number[];
  exclusiveSamples: number[];
}

interface ChangeColumns extends Columns {
  baseExclusive: number[];
  baseExclusiveSamples: number[];
  withinNoise: number[];
}

type DiffSide = Measure & { heldNs: number };

export type FlameResult =
  | (Summary & { flame: Columns })
  | { base: DiffSide; current: DiffSide; perSecond: boolean; knowsNoise: boolean; flame: ChangeColumns };

export const ROOT = 0;

/** One profile's weights. */
export interface Side {
  own: number[];
  total: Float64Array;
  samples: Float64Array;
  /** What `diff` divides them by; else 1. */
  seconds: number;
}

export interface Tree {
  measure: Measure;
  names: string[];
  name: number[];
  depth: number[];
  groups: Set<number>;
  parent: Uint32Array;
  /** The first box after all that this one calls. */
  end: Uint32Array;
  /** In a comparison each stack is as wide as its larger side, so that what is gone keeps its room. */
  width: Float64Array;
  now: Side;
  change?: { base: Side; withinNoise: number[]; perSecond: boolean; knowsNoise: boolean };
}

/** A box; or with `run`, its children from one place in their order up to another, which are too thin to draw. */
export interface Spot {
  box: number;
  run?: readonly [from: number, to: number];
}

function link(depth: number[]): Pick<Tree, "parent" | "end"> {
  const parent = new Uint32Array(depth.length);
  const end = new Uint32Array(depth.length).fill(depth.length);
  for (let box = 1; box < depth.length; box++) {
    let above = box - 1;
    for (; depth[above]! >= depth[box]!; above = parent[above]!) end[above] = box;
    parent[box] = above;
  }
  return { parent, end };
}

function sumUp(own: ArrayLike<number>, parent: Uint32Array): Float64Array {
  const sums = new Float64Array(own);
  for (let box = sums.length - 1; box > ROOT; box--) sums[parent[box]!]! += sums[box]!;
  return sums;
}

export function buildTree(result: FlameResult): Tree {
  const { names, name, depth, groups, exclusive, exclusiveSamples } = result.flame;
  const { parent, end } = link(depth);
  const shape = { names, name, depth, groups: new Set(groups), parent, end };
  const side = (own: number[], samples: number[], seconds: number): Side => ({
    own,
    total: sumUp(own, parent),
    samples: sumUp(samples, parent),
    seconds,
  });

  if (!("base" in result)) {
    const now = side(exclusive, exclusiveSamples, 1);
    return { ...shape, measure: result, now, width: now.total };
  }
  const { flame, perSecond, knowsNoise } = result;
  const now = side(exclusive, exclusiveSamples, perSecond ? result.current.heldNs / 1e9 : 1);
  const base = side(flame.baseExclusive, flame.baseExclusiveSamples, perSecond ? result.base.heldNs / 1e9 : 1);
  const larger = exclusive.map((own, box) => Math.max(own / now.seconds, base.own[box]! / base.seconds));
  return {
    ...shape,
    measure: result.current,
    now,
    width: sumUp(larger, parent),
    change: { base, withinNoise: flame.withinNoise, perSecond, knowsNoise },
  };
}

export function nameOf(tree: Tree, box: number): string {
  return tree.names[tree.name[box]!]!;
}

export function childrenOf(tree: Tree, box: number): number[] {
  const children = [];
  for (let child = box + 1; child < tree.end[box]!; child = tree.end[child]!) children.push(child);
  return children;
}

export function boxesOf(tree: Tree, { box, run }: Spot): number[] {
  return run ? childrenOf(tree, box).slice(...run) : [box];
}

export function sumOver(values: ArrayLike<number>, boxes: number[]): number {
  return boxes.reduce((sum, box) => sum + values[box]!, 0);
}

export function isFunction(tree: Tree, { box, run }: Spot): boolean {
  return !run && !tree.groups.has(box);
}

export function keyOf({ box, run }: Spot): string {
  return [box, ...(run ?? [])].join("-");
}

/** The boxes that hold a spot, from the root down. */
export function boxesAbove(tree: Tree, { box, run }: Spot): number[] {
  const above = run ? [box] : [];
  while (box !== ROOT) above.push((box = tree.parent[box]!));
  return above.reverse();
}
