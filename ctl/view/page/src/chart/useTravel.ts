// Widens the window, or moves it along, within what the input holds.
import { useRef } from "preact/hooks";
import { addressOf, ask, type Summary } from "../api";
import { nsToTime, timeToNs } from "../format";
import { usePage } from "../page";
import type { TimeWindow } from "../selection";

export type Way = "earlier" | "wider" | "later";

const [least, most] = [(a: bigint, b: bigint) => (a < b ? a : b), (a: bigint, b: bigint) => (a > b ? a : b)];

/** Gives undefined for all that is held. */
function moved(shown: TimeWindow, held: TimeWindow | undefined, way: Way): TimeWindow | undefined {
  const [since, until] = [timeToNs(shown.since), timeToNs(shown.until)];
  const half = (until - since + 1n) / 2n;
  const length = way === "wider" ? 2n * (until - since) : until - since;
  let start = way === "later" ? since + half : since - half;
  if (held) {
    const [oldest, newest] = [timeToNs(held.since), timeToNs(held.until)];
    if (length >= newest - oldest) return way === "wider" && (since > oldest || until < newest) ? undefined : shown;
    start = most(least(start, newest - length), oldest);
  }
  return start === since && way !== "wider"
    ? shown
    : { since: nsToTime(start, shown.since), until: nsToTime(start + length, shown.since) };
}

/** Gives undefined where there is nowhere to go. */
export function useTravel(shown: TimeWindow | undefined): ((way: Way) => void) | undefined {
  const { about, status, window, args, setWindow } = usePage();
  const ofFiles = useRef<TimeWindow>();
  const newest = useRef(args);
  newest.current = args;
  const isWhole = about.kind === "files" && !(args.since || args.until || args.last || args.pin);
  if (isWhole) ofFiles.current = shown ?? ofFiles.current;

  const findHeld = async () => {
    if (about.kind === "daemon")
      return status?.oldest && status.newest ? { since: status.oldest, until: status.newest } : undefined;
    if (!ofFiles.current) {
      // The page was opened on a part of the files.
      const { result } = await ask<Summary>(addressOf("timeline", { buckets: 1, time: args.time, event: args.event }));
      if (result?.since && result.until) ofFiles.current = { since: result.since, until: result.until };
    }
    return ofFiles.current;
  };

  const from = window ?? shown;
  if (!from || isWhole) return undefined;
  return (way) =>
    void findHeld().then((held) => {
      const next = moved(from, held, way);
      if (next !== from && JSON.stringify(newest.current) === JSON.stringify(args)) setWindow(next);
    });
}
