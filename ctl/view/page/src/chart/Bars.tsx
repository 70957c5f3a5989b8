// The timeline as stacked bars, with the biggest series at the bottom.
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { themeColour } from "../colours";
import { formatValue, formatWindow, visible } from "../format";
import { usePage } from "../page";
import type { Drawing } from "./Canvas";
import { Figure } from "./Figure";
import { lineLayout } from "./layout";
import { Legend } from "./Legend";
import { Levels } from "./Levels";
import { fillOf } from "./Swatch";
import {
  closed,
  edgesOf,
  formatLoad,
  isRecorded,
  loadOf,
  type Series,
  Steps,
  stretchOf,
  type Timeline,
  topLoad,
} from "./timeline";

const HEADROOM = 1.05;
const BYTE_STEPS = Array.from({ length: 70 }, (_, power) => 2 ** (power - 10));

/** With a series to point out, the others fade. */
function drawBars(timeline: Timeline, steps: Steps, pointedAt: Series | undefined): Drawing {
  const { buckets, series } = timeline;
  let below = buckets.map(() => 0);
  const layers = series.map((one) => {
    below = buckets.map((bucket, index) => (below[index] ?? 0) + loadOf(timeline, bucket, one.values[index] ?? 0));
    // A bar ends where the next begins, so the last needs one more point.
    return { one, tops: [...below, below.at(-1) ?? 0] };
  });
  // Each is filled from the ground, so the lower ones are drawn later.
  layers.reverse();
  // A mean hides the moment at which the memory ran out, so a level has its highest values as a line.
  const peaks = timeline.level ? buckets.map((bucket) => (isRecorded(bucket) ? (bucket.peak ?? null) : null)) : [];
  const stepped = { paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 1 }), points: { show: false } };
  return {
    span: stretchOf(timeline),
    top: HEADROOM * Math.max(topLoad(timeline, below), ...peaks.map((peak) => peak ?? 0)),
    axis: {
      values: (_, loads) => loads.map((load) => formatLoad(timeline, load).replace(".0 ", " ")),
      ...(timeline.unit === "bytes" && { incrs: BYTE_STEPS }),
    },
    data: [edgesOf(timeline, steps), ...layers.map(({ tops }) => tops), ...(timeline.level ? [closed(peaks)] : [])],
    series: [
      ...layers.map(({ one }): uPlot.Series => ({
        ...stepped,
        width: 0,
        fill: ({ ctx }) => (pointedAt && pointedAt !== one ? themeColour("--line") : fillOf(one, series, ctx)),
      })),
      ...(timeline.level ? [{ ...stepped, width: 1, stroke: () => themeColour("--text") }] : []),
    ],
  };
}

/** What the canvas shows, for those who do not see it. */
function BarTable({ timeline, steps }: { timeline: Timeline; steps: Steps }) {
  const { zone } = usePage();
  const cell = (value = 0, unit = timeline.unit) => <td data-value={value}>{formatValue(value, unit)}</td>;
  const levels = timeline.levels ?? [];
  return (
    <div class="chart-unseen">
      <table aria-label="Figures of the timeline">
        <thead>
          <tr>
            {[
              "Time",
              "Total",
              ...timeline.series.map(({ name }) => visible(name)),
              ...levels.map(({ label }) => `${visible(label)}, at most`),
            ].map((name, column) => (
              <th key={column} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {timeline.buckets.map((bucket, index) => (
            <tr key={index} data-time={bucket.time} data-load={isRecorded(bucket) ? loadOf(timeline, bucket) : null}>
              <th scope="row">
                {formatWindow(steps.window(index), zone)}
                {!isRecorded(bucket) && ", not recorded"}
              </th>
              {cell(bucket.value)}
              {timeline.series.map(({ values }) => cell(values[index]))}
              {levels.map(({ peaks, unit }) => (peaks[index] === null ? <td /> : cell(peaks[index], unit)))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Bars({ timeline }: { timeline: Timeline }) {
  const [pointed, setPointed] = useState<Series>();
  const pointedAt = timeline.series.find(({ name, kind }) => name === pointed?.name && kind === pointed.kind);
  const steps = useMemo(() => new Steps(timeline), [timeline]);
  const layout = useMemo(() => lineLayout(stretchOf(timeline)), [timeline]);
  const drawing = useMemo(() => drawBars(timeline, steps, pointedAt), [timeline, steps, pointedAt]);
  const table = useMemo(() => <BarTable timeline={timeline} steps={steps} />, [timeline, steps]);
  return (
    <>
      <div class="chart-row">
        <Figure label="Time in the timeline" timeline={timeline} steps={steps} layout={layout} drawing={drawing} />
        <Legend timeline={timeline} onPoint={setPointed} />
        {table}
      </div>
      <Levels timeline={timeline} steps={steps} layout={layout} />
    </>
  );
}
