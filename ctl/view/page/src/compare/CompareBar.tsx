// Chooses the base that the selection is compared with.
import { useSummary } from "../api";
import { formatWindow, nsToTime, timeToNs, visible } from "../format";
import { usePage } from "../page";
import type { TimeWindow } from "../selection";
import { Menu } from "../shell/Menu";
import { BaseTimes } from "./BaseTimes";
import "./compare.css";

const BASES = [
  [
    "none",
    "Just before",
    "As long as the window, but at least a minute, and only since the selected processes were there",
  ],
  ["hour", "An hour earlier", "The same window, an hour earlier"],
  ["day", "A day earlier", "The same window, 24 hours earlier"],
] as const;

/** For a selection that has nothing before it, such as all of a file. */
function Halves({ whole: { since, until } }: { whole: TimeWindow }) {
  const { state, update } = usePage();
  const microseconds = (timeToNs(since) + timeToNs(until)) / 2000n;
  const middle = nsToTime(microseconds * 1000n, until);
  const selection = { ...state.selection, since: middle, until, last: undefined };

  return (
    <button
      title="Select the second half of the window, with the first as its base"
      onClick={() => update({ selection, base: { since, until: middle } })}
    >
      Compare the halves
    </button>
  );
}

function TypedBase({ shown }: { shown: TimeWindow | undefined }) {
  const { zone } = usePage();
  return (
    <Menu name="Times of the base" class="opens figure" label={shown ? formatWindow(shown, zone) : "Type the times"}>
      {(close) => <BaseTimes shown={shown} close={close} />}
    </Menu>
  );
}

function FileBase() {
  const { about, state, args, update } = usePage();
  const hasTimes = Boolean(useSummary(args).summary?.since);
  return (
    <>
      <code class="base-files">{about.baseInputs.map(visible).join(", ")}</code>
      {(hasTimes || state.base) && <TypedBase shown={state.base} />}
      {state.base && <button onClick={() => update({ base: undefined })}>All of the base</button>}
    </>
  );
}

function WindowBase() {
  const { state, args, window, baseWindow, update } = usePage();
  const { summary, current } = useSummary(args);
  const told = current && summary?.since && summary.until ? { since: summary.since, until: summary.until } : undefined;
  const whole = window ?? told;
  const chosen = state.base ? undefined : window ? state.baseAgo : "none";

  if (summary?.since === null)
    return (
      <span>
        This input has no times, so it holds no base. Name one: <code>tracectl view FILE --base OTHER</code>
      </span>
    );
  return (
    <>
      <span class="segments" role="group" aria-label="Quick bases">
        {BASES.map(([baseAgo, title, hint]) => (
          <button
            key={baseAgo}
            title={hint}
            aria-pressed={chosen === baseAgo}
            disabled={!window && baseAgo !== "none"}
            onClick={() => update({ baseAgo, base: undefined })}
          >
            {title}
          </button>
        ))}
      </span>
      <TypedBase shown={baseWindow} />
      {whole && !state.base && <Halves whole={whole} />}
      <span class="muted">
        {window
          ? "Or Shift+drag on the chart, zoomed out."
          : "Or drag on the chart, to select what is compared with the time before it."}
      </span>
    </>
  );
}

export function CompareBar() {
  return (
    <section class="compare-bar" aria-label="Base">
      <b>Base</b>
      {usePage().about.baseInputs.length > 0 ? <FileBase /> : <WindowBase />}
    </section>
  );
}
