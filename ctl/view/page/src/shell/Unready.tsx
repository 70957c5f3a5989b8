import { Problem } from "./Problem";
import type { Contact } from "./useStatus";
import { heldWindow } from "./window";

/** Stands in for the parts until the window is known. */
export function Unready({ contact: { status, error } }: { contact: Contact }) {
  if (error) return <Problem error={error} />;
  if (!status || heldWindow(status))
    return (
      <p class="notice waiting" role="status" aria-busy="true">
        Finding the window…
      </p>
    );

  return (
    <div class="notice" role="status">
      <h2>Nothing is recorded yet</h2>
      {status.recording ? (
        <p>The daemon is recording. Its first samples will show here in a few seconds.</p>
      ) : (
        <p>
          Recording is stopped. Run <code>tracectl start</code>, and the samples will show here.
        </p>
      )}
    </div>
  );
}
