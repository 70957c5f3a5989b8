// The result of `tracectl report --json`, and its figures in the words of the text.
import type { Measure, Summary } from "../api";
import { formatCount, formatValue, formatWindow, hasDate, isScaled, measureName } from "../format";

export interface FunctionRow {
  name: string;
  exclusive: number;
  inclusive: number;
}

export interface WaitRow {
  name: string;
  in: string | null;
  value: number;
}

export interface Neighbours {
  name: string;
  exclusive: number;
  inclusive: number;
  calls: { name: string; value: number }[];
  callCount: number;
}

export interface LineRow {
  name: string;
  exclusive: number;
  inclusive: number;
  file: string | null;
  line: number | null;
  source: string | null;
  sourceProblem: string | null;
}

export interface Report extends Summary {
  functions: FunctionRow[];
  beforeFocus?: { value: number };
  waits?: { rows: WaitRow[]; count: number };
  /** The same for an event: where it came from. */
  sites?: { rows: WaitRow[]; count: number };
  callers?: { functions: Neighbours[] };
  callees?: { functions: Neighbours[] };
  lines?: { rows: LineRow[]; count: number };
  qualityText: { label: string; text: string }[];
}

/** What `report` and each side of `diff` tell of all their samples. */
export type Totals = Pick<Report, "samples" | "total" | "since" | "until"> & Measure;

const MEANINGS_OF_TIME: Record<string, string> = {
  thread: "thread time (running or waiting, so not CPU time)",
  wall: "wall time (on a CPU or blocked)",
  blocked: "blocked time",
};

const MEANINGS_OF_MEMORY = new Map([
  ["growth", " (first touched, freed or not)"],
  ["allocated", " (freed or not)"],
  ["live", " (allocated in the window, not freed by its end)"],
]);

/** Only times and bytes are rounded. */
export function formatWeight(weight: number, { unit }: Measure): string {
  return isScaled(unit) ? formatValue(weight, unit) : formatCount(weight);
}

function meaningOf(totals: Measure): string {
  const { time, unit, measure } = totals;
  const name = measureName(totals);
  if (time) return ` of ${MEANINGS_OF_TIME[time] ?? name}`;
  if (!isScaled(unit)) return ` ${name}`;
  return name === unit ? "" : ` of ${name}${(unit === "bytes" && MEANINGS_OF_MEMORY.get(measure ?? "")) || ""}`;
}

export function describeWeight(totals: Totals): string {
  const { samples, total, time, unit } = totals;
  const weight = `${formatWeight(total, totals)}${meaningOf(totals)}`;
  const counted = `${formatCount(samples)} sample${samples === 1 ? "" : "s"}`;

  // Folded stacks do not tell how many samples their numbers stand for.
  if (unit === "units" || unit === "millionths") return weight;
  return !time && unit === "samples" && total === samples ? counted : `${counted}, ${weight}`;
}

export function describeWindow({ since, until }: Totals, zone: string): string {
  if (!since || !until) return "";
  return `${formatWindow({ since, until }, zone)}${hasDate(until) ? "" : " on the input's own clock"}`;
}
