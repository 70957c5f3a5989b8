// The windows that the chart's buttons lead to.
import { nsToTime, timeToNs } from "../format";
import type { TimeWindow } from "../selection";
import type { Mark, Timeline } from "./timeline";

export type Way = "earlier" | "wider" | "later";

const MINUTE_NS = 60_000_000_000n;
const LEAD_UP_NS = 5n * MINUTE_NS;
const AFTERMATH_NS = 5_000_000_000n;
const STEPS_AROUND_A_MARK = 5;
// These are windows that somebody would look at. The other marks are seen with what lies around them.
const WHOLE_WINDOWS = new Set(["peak", "climb", "pin"]);

const least = (a: bigint, b: bigint) => (a < b ? a : b);
const most = (a: bigint, b: bigint) => (a > b ? a : b);
const edgesOf = ({ since, until }: TimeWindow) => [timeToNs(since), timeToNs(until)] as const;

/** Pushes a window inside `bounds`, and cuts it only if it is longer than they are. */
function within(bounds: TimeWindow, start: bigint, length: bigint): TimeWindow {
  const [first, last] = edgesOf(bounds);
  const since = most(least(start, last - length), first);
  return { since: nsToTime(since, bounds.since), until: nsToTime(least(since + length, last), bounds.since) };
}

/** By half its length, or to twice that, within what is held. Undefined where there is no more that way. */
export function moved(shown: TimeWindow, held: TimeWindow, way: Way): TimeWindow | undefined {
  const [[since, until], [oldest, newest]] = [edgesOf(shown), edgesOf(held)];
  const length = until - since;
  const half = (length + 1n) / 2n;
  if (way === "earlier") return since > oldest ? within(held, since - half, length) : undefined;
  if (way === "later") return until < newest ? within(held, since + half, length) : undefined;
  return since > oldest || until < newest ? within(held, since - half, 2n * length) : undefined;
}

/** The minute around the peak, or else the last that was recorded. */
export function tellingMinute(timeline: Timeline): TimeWindow {
  const { peak, buckets, until } = timeline;
  const last = buckets.findLast(({ heldNs }) => heldNs > 0) ?? { time: until, heldNs: 0 };
  const end = peak
    ? (timeToNs(peak.since) + timeToNs(peak.until) + MINUTE_NS) / 2n
    : timeToNs(last.time) + BigInt(last.heldNs);
  return within(timeline, end - MINUTE_NS, MINUTE_NS);
}

/** The minutes before a kill, which may start before the chart does, and enough after it to see the drop. */
export function leadUpTo(mark: Mark, shown: TimeWindow, oldest: string | undefined): TimeWindow {
  const [first, last] = edgesOf(mark);
  const since = most(first - LEAD_UP_NS, oldest ? timeToNs(oldest) : 0n);
  return {
    since: nsToTime(since, mark.since),
    until: nsToTime(least(last + AFTERMATH_NS, timeToNs(shown.until)), mark.since),
  };
}

export function windowOfMark(mark: Mark, timeline: Timeline): TimeWindow {
  if (WHOLE_WINDOWS.has(mark.kind)) return { since: mark.since, until: mark.until };
  const [since, until] = edgesOf(mark);
  const around = most((until - since) / 2n, BigInt(STEPS_AROUND_A_MARK * timeline.stepNs));
  return within(timeline, since - around, until - since + 2n * around);
}
