import { useEffect, useRef } from "preact/hooks";
import { type Status, type Summary, useQuery } from "../api";
import { lengthNs } from "../format";
import { endRest, isRefreshHeld } from "../refresh";
import type { Selection, TimeWindow } from "../selection";
import { exactWindow, followsNewest, heldWindow, isExact } from "./window";

const MIN_MOVE_NS = 5e9;
/** A long window waits until it has moved by about a bar of the timeline. */
const MIN_MOVE_SHARE = 1 / 360;

function isWorthMoving(selection: Selection, from: TimeWindow, to: TimeWindow, recording: boolean): boolean {
  const movedNs = Math.abs(lengthNs({ since: from.until, until: to.until }));
  const shownNs = lengthNs(exactWindow(selection, from) ?? from);
  return recording ? movedNs >= Math.max(MIN_MOVE_NS, shownNs * MIN_MOVE_SHARE) : movedNs > 0;
}

/** The store's extent as the page sees it. It catches up when the window is changed, and else at a quiet moment. */
function useHeld(selection: Selection, status: Status | undefined): TimeWindow | undefined {
  const seen = useRef<{ choice: string; status?: Status; held?: TimeWindow }>({ choice: "" });
  const choice = JSON.stringify([selection.since, selection.until, selection.last]);
  const before = seen.current;
  if (status && (status !== before.status || choice !== before.choice)) {
    if (choice !== before.choice) endRest();
    const held = heldWindow(status);
    const moves =
      choice !== before.choice ||
      !before.held ||
      !held ||
      (followsNewest(selection) &&
        (!status.recording || !isRefreshHeld()) &&
        isWorthMoving(selection, before.held, held, status.recording));
    seen.current = { choice, status, held: moves ? held : before.held };
  }
  return seen.current.held;
}

/**
 * The selection as every part asks for it, or undefined while that is not known.
 * tracectl reads a time such as "03:10" or "-5min" once, and `settle` is given the exact one to keep.
 */
export function useWindow(
  selection: Selection,
  hasDaemon: boolean,
  status: Status | undefined,
  settle: (exact: Partial<Selection>) => void,
): { args: Selection; window: TimeWindow | undefined } | undefined {
  const { since, until, last, pin, memory } = selection;
  const held = useHeld(selection, status);
  const isLoose = [since, until].some((time) => time !== undefined && !isExact(time, hasDaemon));
  const reading = useQuery<Summary>("timeline", isLoose ? { since, until, last, pin, memory, buckets: 2 } : null);
  const read = reading.state === "ready" ? reading.result : undefined;

  useEffect(() => {
    if (read?.since && read.until) settle({ since: since && read.since, until: until && read.until });
  }, [read, since, until, settle]);

  // Each part then shows tracectl's own words on what is wrong.
  if (isLoose) return reading.state === "failed" ? { args: selection, window: undefined } : undefined;
  const window = exactWindow(selection, held);
  if (window) return { args: { ...selection, ...window, last: undefined }, window };
  return hasDaemon && !held && pin === undefined ? undefined : { args: selection, window };
}
