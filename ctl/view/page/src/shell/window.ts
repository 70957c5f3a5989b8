// Turns a window such as "the last hour" into exact times, so that every part shows the same samples.
import type { Status } from "../api";
import { nsToTime, timeToNs } from "../format";
import type { Selection, TimeWindow } from "../selection";

/** What a live page shows at first, and reads again at each refresh. */
export const LIVE_SPAN = "15min";

const MILLISECOND = 1_000_000n;
const SECOND = 1_000_000_000n;
const UNIT_NS: Record<string, number> = {
  ns: 1,
  us: 1e3,
  ms: 1e6,
  "": 1e9,
  s: 1e9,
  min: 60e9,
  h: 3600e9,
  d: 86400e9,
  w: 604800e9,
};

/** Undefined for what is not a SPAN, which is then left to tracectl to refuse. */
export function parseSpan(text: string): bigint | undefined {
  const part = /(\d+(?:\.\d+)?) *([a-z]*) */g;
  let ns = 0;
  for (const [, figure, unit = ""] of text.matchAll(part)) ns += Number(figure) * (UNIT_NS[unit] ?? NaN);
  return ns > 0 && Number.isFinite(ns) && text.replace(part, "").trim() === "" ? BigInt(Math.round(ns)) : undefined;
}

/** To the daemon, "@SECONDS" is one more way to write a date. */
export function isExact(time: string, hasDaemon: boolean): boolean {
  if (/^@\d+(\.\d+)?$/.test(time)) return !hasDaemon;
  return /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(time) && !Number.isNaN(Date.parse(time));
}

/** Whether the window ends with the daemon's newest samples, and so moves on with them. */
export function followsNewest({ until, pin }: Selection): boolean {
  return until === undefined && pin === undefined;
}

function floor(ns: bigint, step: bigint): bigint {
  return ns - (ns % step);
}

/** What the store holds, in whole milliseconds. The second that is still being recorded is left for later. */
export function heldWindow({ oldest, newest, recording }: Status): TimeWindow | undefined {
  if (!oldest || !newest) return undefined;
  const sinceNs = floor(timeToNs(oldest), MILLISECOND);
  const untilNs = recording ? floor(timeToNs(newest), SECOND) : floor(timeToNs(newest) + MILLISECOND - 1n, MILLISECOND);
  return untilNs > sinceNs ? { since: nsToTime(sinceNs, oldest), until: nsToTime(untilNs, newest) } : undefined;
}

/** `since` and `until` must be exact. `held` is the store's; an open end is left to a file or a pin. */
export function exactWindow(selection: Selection, held: TimeWindow | undefined): TimeWindow | undefined {
  const { since, last, pin } = selection;
  const until = selection.until ?? (followsNewest(selection) ? held?.until : undefined);
  if (until === undefined) return undefined;
  if (last === undefined) {
    const start = since ?? (pin === undefined ? held?.since : undefined);
    return start === undefined ? undefined : { since: start, until };
  }

  const spanNs = parseSpan(last);
  if (spanNs === undefined || since !== undefined) return undefined;
  const sinceNs = timeToNs(until) - spanNs;
  const startsBeforeStore = held && selection.until === undefined && sinceNs < timeToNs(held.since);
  return { since: startsBeforeStore ? held.since : nsToTime(sinceNs, until), until };
}
