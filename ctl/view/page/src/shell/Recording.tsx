import { formatTime } from "../format";
import { usePage } from "../page";
import type { Contact } from "./useStatus";
import { followsNewest, heldWindow, LIVE_SPAN } from "./window";

/** Says whether the daemon records, and whether the page keeps up with it. */
export function Recording({ contact: { status, error } }: { contact: Contact }) {
  const { state, window, zone, select, setWindow } = usePage();
  const badge = (kind: string, text: string) => (
    <span class={`recording ${kind}`} role="status" aria-label="Recording">
      {text}
    </span>
  );

  if (error) return badge("lost", "No contact");
  if (!status) return null;
  if (!status.recording) {
    const end = heldWindow(status)?.until;
    return (
      <span title={end && `The newest samples are from ${formatTime(end, zone)}.`}>{badge("stopped", "Stopped")}</span>
    );
  }
  return followsNewest(state.selection) ? (
    <>
      {badge("live", "Live")}
      <button class="quiet" title="Keep this window" disabled={!window} onClick={() => setWindow(window)}>
        Pause
      </button>
    </>
  ) : (
    <>
      {badge("past", "Recording")}
      <button
        class="quiet"
        title="Follow the newest samples"
        onClick={() => select({ since: undefined, until: undefined, last: LIVE_SPAN, pin: undefined })}
      >
        Go live
      </button>
    </>
  );
}
