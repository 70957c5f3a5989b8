// The selection over time, as a timeline or as a heat map. What is selected in it becomes the page's window.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useQuery } from "../api";
import { formatDuration, lengthNs } from "../format";
import { usePage } from "../page";
import { Pane } from "../Pane";
import type { TimeWindow, ViewState } from "../selection";
import { Bars } from "./Bars";
import { HeatMap } from "./HeatMap";
import { MarkKey } from "./Marks";
import { type Timeline, titleOf } from "./timeline";
import { tellingMinute, type Way } from "./travel";
import { useTravel } from "./useTravel";
import "./chart.css";

const [MIN_BARS, MAX_BARS] = [30, 400];
const SHORTEST_BAR_NS = 50e6;
const MIN_PERIODS_IN_BAR = 4;
const MAX_SERIES = 6;
const HAS_NO_TIMES = "has no times, so there is no timeline";
const MINUTE_NS = 60e9;
// `timeline` gives 20,000 steps at most, and a column needs a pixel.
const MAX_HEAT_MINUTES: Record<ViewState["rows"], number> = { "10ms": 3, "20ms": 6, "50ms": 15, "100ms": 15 };
const GROUPS: readonly ViewState["by"][] = ["program", "process", "unit", "container", "host"];
const WAYS: readonly { way: Way; key: string; text: string; name: string }[] = [
  { way: "earlier", key: "[", text: "‹", name: "Earlier" },
  { way: "wider", key: "-", text: "Zoom out", name: "Zoom out" },
  { way: "later", key: "]", text: "›", name: "Later" },
];

/** A bar that has room for only a sample or two would show the sampler's beat as dips. */
function shortestBarNs({ time, total, samples }: Timeline): number {
  return Math.max(time === "cpu" && samples > 0 ? (MIN_PERIODS_IN_BAR * total) / samples : 0, SHORTEST_BAR_NS);
}

function barsFor(window: TimeWindow | undefined, shortestNs = SHORTEST_BAR_NS): number {
  const fitting = window ? Math.ceil(lengthNs(window) / shortestNs) + 1 : MAX_BARS;
  return Math.min(Math.max(fitting, MIN_BARS), MAX_BARS);
}

export function Chart() {
  const { state, args, window, update, setWindow } = usePage();
  // It is read seconds apart, and so has nothing for a heat map.
  const isResident = state.selection.memory === "resident";
  const wantsHeat = state.chart === "heat" && !isResident;
  const groups = GROUPS.filter((group) => isResident || group !== "process");
  const by = groups.includes(state.by) ? state.by : "program";
  const maxMinutes = MAX_HEAT_MINUTES[state.rows];
  const fits = (shown: TimeWindow | undefined) => shown !== undefined && lengthNs(shown) <= maxMinutes * MINUTE_NS;

  // Where the window is left to the input, as for all of a file, the bars tell it.
  const told = useRef<{ choice: string; window: TimeWindow }>();
  const choice = JSON.stringify([args.since, args.until, args.last, args.pin]);
  const findShown = () => window ?? (told.current?.choice === choice ? told.current.window : undefined);
  const isTimeless = useRef(false);
  const seriesArgs = { ...args, memory: state.selection.memory, by, limit: MAX_SERIES };
  // Only an answer tells the sampler's period and a file's length. If its bars are too short, the next has fewer.
  const [tooFine, setTooFine] = useState<{ choice: string; window: TimeWindow; shortestNs: number }>();
  const buckets = barsFor(window ?? (tooFine?.choice === choice ? tooFine.window : undefined), tooFine?.shortestNs);
  // They also stand in for a heat map while the window is too long for one.
  const bars = useQuery<Timeline>(
    "timeline",
    isTimeless.current || (wantsHeat && fits(findShown())) ? null : { ...seriesArgs, buckets },
  );
  const answer = bars.state === "ready" ? bars.result : undefined;
  useLayoutEffect(() => {
    if (!answer) return;
    const shortestNs = shortestBarNs(answer);
    if (answer.stepNs < shortestNs && barsFor(window ?? answer, shortestNs) < buckets)
      setTooFine({ choice, window: answer, shortestNs });
  }, [answer, window, buckets, choice]);
  if (answer) told.current = { choice, window: answer };
  const shown = findShown();
  const isHeat = wantsHeat && fits(shown);
  const cells = useQuery<Timeline>("timeline", isHeat ? { ...seriesArgs, step: state.rows } : null);
  const query = isHeat ? cells : bars;
  const timeline = query.result;
  const travel = useTravel(shown);

  isTimeless.current ||= query.error?.message.includes(HAS_NO_TIMES) ?? false;
  if (isTimeless.current)
    return (
      <section class="chart-none muted" aria-label="Timeline">
        This input has no times, so there is no timeline and no window to select.
      </section>
    );

  const onKeyDown = (event: KeyboardEvent) => {
    const way = WAYS.find(({ key }) => key === event.key)?.way;
    if (!way || event.ctrlKey || event.metaKey || event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    travel(way)?.();
  };
  const onDblClick = ({ target }: MouseEvent) => {
    if (target instanceof Element && target.closest(".chart-brush")) travel("wider")?.();
  };

  const tools = (
    <>
      <div class="segments" role="group" aria-label="Kind of chart">
        <button aria-pressed={!wantsHeat} onClick={() => update({ chart: "timeline" })}>
          Timeline
        </button>
        <button aria-pressed={wantsHeat} disabled={isResident} onClick={() => update({ chart: "heat" })}>
          Heat map
        </button>
      </div>
      <div class="segments" role="group" aria-label="Move the window">
        {WAYS.map(({ way, key, text, name }) => (
          <button key={way} aria-label={name} title={`${name} (${key})`} disabled={!travel(way)} onClick={travel(way)}>
            {text}
          </button>
        ))}
      </div>
      {wantsHeat && !isHeat && shown ? (
        <span class="chart-caption chart-advice" role="status">
          <span>Too long for a heat map. Drag over {maxMinutes} min or less.</span>
          <button disabled={query.state !== "ready"} onClick={() => timeline && setWindow(tellingMinute(timeline))}>
            {timeline?.peak ? "Show the peak’s minute" : "Show the last minute"}
          </button>
        </span>
      ) : (
        <span class="chart-caption">
          {timeline && (
            <>
              <span class="chart-what">
                <b>{titleOf(timeline)}</b>
                <span class="muted">
                  {" "}
                  in steps of {formatDuration(timeline.stepNs)}.{" "}
                  {timeline.series.some(({ basis }) => basis === "sum") && "Shared pages count for each process. "}Drag
                  to select.
                </span>
              </span>
              <MarkKey timeline={timeline} />
            </>
          )}
        </span>
      )}
      <label class="chart-choice muted">
        {wantsHeat ? "Rows of" : "Group by"}
        <select
          value={wantsHeat ? state.rows : by}
          onChange={({ currentTarget }) => update({ [wantsHeat ? "rows" : "by"]: currentTarget.value })}
        >
          {(wantsHeat ? Object.keys(MAX_HEAT_MINUTES) : groups).map((value) => (
            <option key={value} value={value}>
              {value.replace(/ms$/, " ms")}
            </option>
          ))}
        </select>
      </label>
    </>
  );

  return (
    <div class="chart" onKeyDown={onKeyDown} onDblClick={onDblClick}>
      <Pane label={isHeat ? "Heat map" : "Timeline"} query={query} tools={tools}>
        {(result) => (isHeat ? <HeatMap timeline={result} /> : <Bars timeline={result} />)}
      </Pane>
    </div>
  );
}
