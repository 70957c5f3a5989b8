import { formatTime } from "../format";
import { usePage } from "../page";
import { REMEDIES, sentence } from "./Problem";
import type { Contact } from "./useStatus";
import { heldWindow } from "./window";

/** What is wrong with the daemon now. It goes as soon as that is over. */
export function Banner({ contact: { status, error } }: { contact: Contact }) {
  const { zone } = usePage();
  if (error)
    return (
      <p class="banner danger" role="alert">
        {sentence(error.message)} {REMEDIES[error.kind]}
      </p>
    );

  const end = status && !status.recording ? heldWindow(status)?.until : undefined;
  if (end)
    return (
      <p class="banner">
        Recording is stopped, and the history ends at {formatTime(end, zone)}. <code>tracectl start</code> starts it
        again.
      </p>
    );
  return status?.note ? <p class="banner">The daemon says: {status.note}</p> : null;
}
