// What happened besides the samples, in a lane above the picture. A kind that is not known here is shown too.
import { useRef, useState } from "preact/hooks";
import { formatCount, formatTime, formatValue, formatWindow, lengthNs, timeToMs, visible } from "../format";
import { usePage } from "../page";
import { USUAL_KIND } from "../selection";
import { NO_FILTERS } from "../shell/filters";
import { type Layout, percent } from "./layout";
import { formatLoad, formatLoadWithUnit, isCoveredPin, type Mark, stretchOf, type Timeline } from "./timeline";
import { Tip } from "./Tip";
import { leadUpTo, windowOfMark } from "./travel";

const nameOf = (kind: string) => (kind === "oom" ? "OOM kill" : kind);

/** What stands out, which is a peak of a load or a climb of a level. */
function findingOf(timeline: Timeline): Mark | undefined {
  const { peak, climb, unit } = timeline;
  if (climb) {
    const label = `${climb.name}, from ${formatValue(climb.from, unit)} to ${formatValue(climb.to, unit)}`;
    return { kind: "climb", since: climb.since, until: climb.until, label, count: 1 };
  }
  if (!peak) return undefined;
  const loads = `${formatLoadWithUnit(timeline, peak.load)} where ${formatLoad(timeline, peak.usualLoad)} is usual`;
  const label = peak.name ? `${loads}; mostly ${peak.name}` : loads;
  return { kind: "peak", since: peak.since, until: peak.until, label, count: 1 };
}

function marksOf(timeline: Timeline): Mark[] {
  const finding = findingOf(timeline);
  return finding ? [...timeline.marks, finding].sort((a, b) => timeToMs(a.since) - timeToMs(b.since)) : timeline.marks;
}

export function Marks({ timeline, layout }: { timeline: Timeline; layout: Layout }) {
  const { state, status, zone, select, setWindow } = usePage();
  const lane = useRef<HTMLDivElement>(null);
  const [pointedAt, setPointedAt] = useState<Pick<Mark, "kind" | "since">>();
  const marks = marksOf(timeline);
  if (marks.length === 0) return null;

  const shown = marks.find(({ kind, since }) => kind === pointedAt?.kind && since === pointedAt.since);
  const when = (mark: Mark) => (lengthNs(mark) > 0 ? formatWindow(mark, zone) : formatTime(mark.since, zone));
  const what = ({ kind, label, count }: Mark) =>
    visible(kind === "oom" ? label : `${kind}${count > 1 ? ` (${formatCount(count)})` : ""}: ${label}`);
  const goTo = (mark: Mark) => {
    if (mark.kind !== "oom") return setWindow(windowOfMark(mark, timeline));
    const { since, last, pin } = state.selection;
    const oldest = status?.oldest ?? ((since ?? last ?? pin) === undefined ? timeline.since : undefined);
    const victim = mark.select && {
      ...NO_FILTERS,
      host: state.selection.host,
      [mark.select.flag]: [mark.select.value],
    };
    select({ ...victim, ...USUAL_KIND, memory: "resident", ...leadUpTo(mark, timeline, oldest), last: undefined });
  };
  // The lane is one stop for Tab, however many marks it has.
  const onKeyDown = ({ key, target }: KeyboardEvent) => {
    if (!(target instanceof HTMLElement)) return;
    const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
    if (next instanceof HTMLElement) next.focus();
    else if (key === "Escape") setPointedAt(undefined);
  };

  return (
    <>
      <div ref={lane} class="chart-marks" role="toolbar" aria-label="Marks" onKeyDown={onKeyDown}>
        {marks.map((mark, index) => {
          const [left = 0, right = 0] = stretchOf(mark).map(layout.x);
          return (
            <button
              key={index}
              class={isCoveredPin(mark, marks, timeline) ? "chart-mark chart-aside" : "chart-mark"}
              data-kind={mark.kind}
              data-since={mark.since}
              data-until={mark.until}
              style={{ left: percent(left), width: percent(right - left) }}
              tabIndex={mark === (shown ?? marks[0]) ? 0 : -1}
              aria-label={`${what(mark)}, ${when(mark)}`}
              onClick={() => goTo(mark)}
              onPointerEnter={() => setPointedAt(mark)}
              onPointerLeave={() => setPointedAt(undefined)}
              onFocus={() => setPointedAt(mark)}
              onBlur={() => setPointedAt(undefined)}
            />
          );
        })}
      </div>
      {shown && (
        <Tip beneath={lane.current?.parentElement ?? null} x={layout.x(timeToMs(shown.since))}>
          <div class="chart-when">{when(shown)}</div>
          <p class="chart-what">{what(shown)}</p>
          <p class="muted">
            {shown.kind === "oom" ? "Click for the memory that led up to it." : "Click to look at it."}
          </p>
        </Tip>
      )}
    </>
  );
}

/** Names the kinds of mark that the lane has. */
export function MarkKey({ timeline }: { timeline: Timeline }) {
  return (
    <span class="chart-key muted" aria-hidden="true">
      {[...new Set(marksOf(timeline).map(({ kind }) => kind))].sort().map((kind) => (
        <span key={kind} class="chart-mark" data-kind={kind}>
          {visible(nameOf(kind))}
        </span>
      ))}
    </span>
  );
}
