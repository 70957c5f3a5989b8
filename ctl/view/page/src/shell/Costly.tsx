import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { useSummary } from "../api";
import { formatCount, formatDuration } from "../format";
import { usePage } from "../page";
import { toQuery } from "../selection";

/** Some 15 seconds of CPU time. */
const MANY_SAMPLES = 10e6;
const LONG_NS = 3600e9;

/** The timeline comes from summaries, but the tabs read every sample. A glance at a week must not load the host. */
export function Costly({ children }: { children: ComponentChildren }) {
  const { args, state } = usePage();
  const { summary, current } = useSummary(args);
  const selection = toQuery(state.selection).toString();
  const [allowed, allow] = useState<string>();
  const read = useRef<string>();
  if (current && summary && !("stepNs" in summary)) read.current = selection;

  const isMuch = current && summary && summary.samples > MANY_SAMPLES && summary.heldNs > LONG_NS;
  if (!isMuch || allowed === selection || read.current === selection) return <>{children}</>;
  return (
    <div class="notice" role="status">
      <h2>Drag over the timeline to choose a part</h2>
      <p>
        This window holds {formatCount(summary.samples)} samples from {formatDuration(summary.heldNs)}. Reading all
        their stacks can keep the host busy for minutes.
      </p>
      <div class="notice-actions">
        <button onClick={() => allow(selection)}>Read them all</button>
      </div>
    </div>
  );
}
