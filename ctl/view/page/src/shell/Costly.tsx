import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { useSummary } from "../api";
import { formatCount, formatDuration, lengthNs } from "../format";
import { usePage } from "../page";
import { toQuery } from "../selection";

/** Some 15 seconds of CPU time. */
const MANY_SAMPLES = 10e6;
const LONG_NS = 3600e9;
/** A level counts no samples. A few busy CPUs give that many in this time. */
const LONG_UNCOUNTED_NS = 6 * LONG_NS;

/** The timeline comes from summaries, but the tabs read every sample. A glance at a week must not load the host. */
export function Costly({ children }: { children: ComponentChildren }) {
  const { args, state, window } = usePage();
  const { summary, current, isAnswered } = useSummary(args);
  const selection = toQuery(state.selection).toString();
  const [allowed, allow] = useState<string>();
  // A live window that has been shown stays so while it moves.
  const shown = useRef<string>();

  const isMuch =
    current &&
    summary &&
    "stepNs" in summary &&
    (summary.level ? summary.heldNs > LONG_UNCOUNTED_NS : summary.samples > MANY_SAMPLES && summary.heldNs > LONG_NS);
  if (isAnswered && !isMuch) shown.current = selection;
  const isLong = window !== undefined && lengthNs(window) > LONG_NS;
  if (allowed === selection || shown.current === selection || !(isMuch || isLong)) return <>{children}</>;

  if (!isMuch)
    return (
      <p class="notice waiting" role="status" aria-busy="true">
        Counting the samples…
      </p>
    );
  return (
    <div class="notice" role="status">
      <h2>Drag over the timeline to choose a part</h2>
      <p>
        This window holds {!summary.level && formatCount(summary.samples)} samples from {formatDuration(summary.heldNs)}
        . Reading all their stacks can keep the host busy for minutes.
      </p>
      <div class="notice-actions">
        <button onClick={() => allow(selection)}>Read them all</button>
      </div>
    </div>
  );
}
