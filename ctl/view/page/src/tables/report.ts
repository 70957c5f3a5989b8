// The result of `tracectl report --json`, and its figures in the words of the text.
import type { Measure, Summary } from "../api";
import { formatCount, formatDuration, formatWindow, hasDate, visible } from "../format";

export interface FunctionRow {
  name: string;
  exclusiveNs: number;
  inclusiveNs: number;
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
  /** In the report's unit, whatever that is; so are those of the functions. */
  totalNs: number;
  functions: FunctionRow[];
  beforeFocus?: { value: number };
  waits?: { rows: WaitRow[]; count: number };
  callers?: { functions: Neighbours[] };
  callees?: { functions: Neighbours[] };
  lines?: { rows: LineRow[]; count: number };
  qualityText: { label: string; text: string }[];
}

/** What `report` and each side of `diff` tell of all their samples. */
export type Totals = Pick<Report, "samples" | "totalNs" | "since" | "until" | "time" | "unit">;

const MEANINGS_OF_TIME: Record<string, string> = {
  thread: "thread time (running or waiting, so not CPU time)",
  wall: "wall time (on a CPU or blocked)",
  blocked: "blocked time",
};

/** Only times are rounded. */
export function formatWeight(weight: number, { time }: Measure): string {
  return time ? formatDuration(weight) : formatCount(weight);
}

export function describeWeight(totals: Totals): string {
  const { samples, totalNs, time, unit } = totals;
  const meaning = time ? `of ${MEANINGS_OF_TIME[time] ?? "CPU time"}` : visible(unit);
  const weight = `${formatWeight(totalNs, totals)} ${meaning}`;
  const counted = `${formatCount(samples)} sample${samples === 1 ? "" : "s"}`;

  // Folded stacks do not tell how many samples their numbers stand for.
  if (unit === "units" || unit === "millionths") return weight;
  return !time && unit === "samples" && totalNs === samples ? counted : `${counted}, ${weight}`;
}

export function describeWindow({ since, until }: Totals, zone: string): string {
  if (!since || !until) return "";
  return `${formatWindow({ since, until }, zone)}${hasDate(until) ? "" : " on the input's own clock"}`;
}
