// Widens the window, or moves it along, within what the input holds.
import { useRef } from "preact/hooks";
import { addressOf, ask, type Summary } from "../api";
import { lengthNs } from "../format";
import { usePage } from "../page";
import type { TimeWindow } from "../selection";
import { followsNewest, heldWindow } from "../shell/window";
import { moved, type Way } from "./travel";

/** Gives what takes the page that way, or undefined where there is nowhere to go. */
export function useTravel(shown: TimeWindow | undefined): (way: Way) => (() => void) | undefined {
  const { about, status, state, select, setWindow } = usePage();
  const { since, until, last, pin, time, memory, event } = state.selection;
  const newest = useRef(state.selection);
  newest.current = state.selection;
  const ofFiles = useRef<TimeWindow>();
  if (about.kind === "files" && (since ?? until ?? last ?? pin) === undefined) ofFiles.current ??= shown;

  const isLive = about.kind === "daemon" && followsNewest(state.selection);
  const ofStore = status && heldWindow(status);
  // A live window ends with the newest samples, though it catches up with them only now and then.
  const held = ofStore && shown && isLive ? { ...ofStore, until: shown.until } : (ofStore ?? ofFiles.current);

  const go = (from: TimeWindow, to: TimeWindow | undefined, way: Way) => {
    if (to && isLive && way === "wider") select({ since: undefined, last: `${(2 * lengthNs(from)) / 1e9}s` });
    else if (to) setWindow(to);
  };

  // The page was opened on a part of some files, so their extent is read when it is first needed.
  const findAndGo = async (from: TimeWindow, way: Way) => {
    const { result } = await ask<Summary>(addressOf("timeline", { buckets: 2, time, memory, event }));
    if (!result?.since || !result.until) return setWindow(undefined);
    ofFiles.current = { since: result.since, until: result.until };
    if (newest.current === state.selection) go(from, moved(from, ofFiles.current, way), way);
  };

  return (way) => {
    if (!shown) return undefined;
    if (!held) return about.kind === "files" ? () => void findAndGo(shown, way) : undefined;
    const next = moved(shown, held, way);
    return next && (() => go(shown, next, way));
  };
}
