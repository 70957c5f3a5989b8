// Which base the page's state stands for.
import type { About } from "../api";
import { nsToTime, timeToNs } from "../format";
import type { Page } from "../page";
import type { TimeWindow, ViewState } from "../selection";

const SECONDS_AGO = { hour: 3600n, day: 86400n };

function shifted({ since, until }: TimeWindow, seconds: bigint): TimeWindow {
  const shift = (time: string) => nsToTime(timeToNs(time) - seconds * 1_000_000_000n, time);
  return { since: shift(since), until: shift(until) };
}

/** `window` is the selection's, made exact. A base that is so long ago moves with it. */
export function baseOf(
  { compare, base, baseAgo }: ViewState,
  window: TimeWindow | undefined,
  about: About,
): Pick<Page, "baseArgs" | "baseWindow"> {
  if (!compare) return { baseArgs: null, baseWindow: undefined };
  const chosen = base ?? (window && baseAgo !== "none" ? shifted(window, SECONDS_AGO[baseAgo]) : undefined);
  return {
    baseArgs: { "base-since": chosen?.since, "base-until": chosen?.until },
    baseWindow: about.baseInputs.length > 0 ? undefined : chosen,
  };
}
