// The result of `tracectl timeline --json`, and the heights that follow from it.
import type { Summary } from "../api";
import { formatValue, isScaled, measureName, nsToTime, timeToMs, timeToNs, visible } from "../format";
import type { FilterFlag, TimeWindow } from "../selection";

export interface Bucket {
  time: string;
  value: number;
  heldNs: number;
  lost: number;
  /** Of a level, whose `value` is the mean. */
  peak?: number | null;
}

export interface Series {
  name: string;
  kind: "group" | "others" | "estimate";
  values: number[];
  total: number;
  select: { flag: FilterFlag; value: string } | null;
  /** These are of a level. With the basis "sum", pages that processes share count for each. */
  peaks?: number[] | null;
  highest?: number | null;
  basis?: string | null;
}

/** It goes beside the bars. A figure is null where it was not recorded. */
export interface Level {
  name: string;
  label: string;
  unit: string;
  values: (number | null)[];
  peaks: (number | null)[];
  highest: number;
}

export interface Mark extends TimeWindow {
  kind: string;
  label: string;
  count: number;
  select?: Series["select"];
}

export interface Timeline extends Summary {
  since: string;
  until: string;
  total: number;
  stepNs: number;
  axis: { label: string; scale: number };
  buckets: Bucket[];
  series: Series[];
  marks: Mark[];
  levels?: Level[] | null;
  /** Of a level, in place of a peak: the biggest rise of a series. */
  climb?: (TimeWindow & { name: string; from: number; to: number }) | null;
  peak: (TimeWindow & { load: number; usualLoad: number; name: string | null }) | null;
}

/** From and to, in milliseconds, for drawing. */
export type Stretch = readonly [start: number, end: number];

export function stretchOf({ since, until }: TimeWindow): Stretch {
  return [timeToMs(since), timeToMs(until)];
}

/** Numbers the steps of the whole window as the buckets are numbered, so those before the first are negative. */
export class Steps {
  readonly first: number;
  readonly last: number;
  readonly ms: number;
  private readonly stepNs: bigint;
  private readonly originNs: bigint;
  private readonly originMs: number;
  private readonly whole: Stretch;

  constructor(private readonly timeline: Timeline) {
    const [sinceNs, untilNs] = [timeToNs(timeline.since), timeToNs(timeline.until)];
    this.stepNs = BigInt(timeline.stepNs);
    this.ms = timeline.stepNs / 1e6;
    const origin = timeToNs(timeline.buckets[0]?.time ?? timeline.since) / this.stepNs;
    this.originNs = origin * this.stepNs;
    this.originMs = Number(this.originNs / 1000n) / 1e3;
    this.first = Number(sinceNs / this.stepNs - origin);
    this.last = Math.max(Number((untilNs - 1n) / this.stepNs - origin), this.first);
    this.whole = stretchOf(timeline);
  }

  clamp(index: number): number {
    return Math.min(Math.max(index, this.first), this.last);
  }

  at(ms: number): number {
    return this.clamp(Math.floor((ms - this.originMs) / this.ms));
  }

  startMs(index: number): number {
    return this.originMs + index * this.ms;
  }

  /** The part of those steps that lies in the window. */
  stretch(from: number, to = from): Stretch {
    return [Math.max(this.startMs(from), this.whole[0]), Math.min(this.startMs(to + 1), this.whole[1])];
  }

  /** The same, exact to the nanosecond. */
  window(from: number, to = from): TimeWindow {
    const { since, until } = this.timeline;
    const edge = (index: number) => nsToTime(this.originNs + BigInt(index) * this.stepNs, since);
    return { since: from <= this.first ? since : edge(from), until: to >= this.last ? until : edge(to + 1) };
  }
}

/** A bar ends where the next begins, so there is one more than there are buckets. */
export function edgesOf({ buckets }: Timeline, steps: Steps): number[] {
  return [...buckets.map((_, index) => steps.stretch(index)[0]), steps.stretch(buckets.length - 1)[1]];
}

/** For a stepped line over those edges, whose last step needs a point at its end too. */
export function closed(values: (number | null)[]): (number | null)[] {
  const last = values.findLastIndex((value) => value !== null);
  return [...values, null].map((value, index) => (index === last + 1 ? (values[last] ?? null) : value));
}

export function isRecorded(bucket: Bucket | undefined): bucket is Bucket {
  return bucket !== undefined && (bucket.heldNs > 0 || bucket.value > 0);
}

/** It is of the time that was recorded, so a bucket that an edge or a gap cuts short is no dip. */
export function loadOf(timeline: Timeline, bucket: Bucket, value = bucket.value): number {
  if (timeline.level) return value;
  return (value * timeline.axis.scale) / (bucket.heldNs || timeline.stepNs);
}

/** The top of the scale for those loads. A sliver of a bucket with one sample in it does not set it. */
export function topLoad({ buckets, stepNs }: Timeline, loads: readonly number[]): number {
  const longestNs = buckets.reduce((most, { heldNs }) => Math.max(most, heldNs), 0) || stepNs;
  const weighed = (index: number) => Math.min((2 * (buckets[index]?.heldNs || stepNs)) / longestNs, 1);
  return loads.reduce((top, load, index) => Math.max(top, load * weighed(index)), 0) || 1;
}

/** The stretches of the window in which nothing was recorded. */
export function gapsOf({ buckets }: Timeline, steps: Steps): Stretch[] {
  const gaps: Stretch[] = [];
  let from = steps.first;
  buckets.forEach((bucket, index) => {
    if (!isRecorded(bucket)) return;
    if (index > from) gaps.push(steps.stretch(from, index - 1));
    from = index + 1;
  });
  return from <= steps.last ? [...gaps, steps.stretch(from, steps.last)] : gaps;
}

/** About the width of a mark's sign, as a share of the window. */
const SIGN_SHARE = 0.008;

/** A pinned peak or trigger has both signs in one place, so the pin's must step aside. */
export function isCoveredPin(mark: Mark, marks: readonly Mark[], window: TimeWindow): boolean {
  const [start, end] = stretchOf(window);
  const middle = ({ since, until }: Mark) => (Math.max(timeToMs(since), start) + Math.min(timeToMs(until), end)) / 2;
  const covers = (other: Mark) =>
    ["peak", "climb", "trigger"].includes(other.kind) &&
    Math.abs(middle(other) - middle(mark)) < SIGN_SHARE * (end - start);
  return mark.kind === "pin" && marks.some(covers);
}

const LOADS = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function formatLoad({ unit }: Timeline, load: number): string {
  return unit === "bytes" ? formatValue(load, unit) : LOADS.format(load);
}

export function formatLoadWithUnit(timeline: Timeline, load: number): string {
  const { unit, level, axis } = timeline;
  return `${formatLoad(timeline, load)} ${level ? `of ${axis.label}` : unit === "bytes" ? "a second" : axis.label}`;
}

/** What the heights are. An axis of bytes or of seconds does not say of what. */
export function titleOf(timeline: Timeline): string {
  const { unit, time, level, axis } = timeline;
  return `${isScaled(unit) && !time && !level ? `${measureName(timeline)}, in ` : ""}${visible(axis.label)}`;
}
