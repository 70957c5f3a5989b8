// A column for each second, and a row for each part of a second. A stall is an idle streak, and periodic work a line.
import { useMemo } from "preact/hooks";
import type uPlot from "uplot";
import { useDark } from "../colours";
import { formatTime } from "../format";
import { usePage } from "../page";
import type { Drawing } from "./Canvas";
import { Figure } from "./Figure";
import { columnLayout, type Layout, SECOND_MS } from "./layout";
import {
  type Bucket,
  formatLoad,
  formatLoadWithUnit,
  isRecorded,
  loadOf,
  Steps,
  stretchOf,
  type Timeline,
  topLoad,
} from "./timeline";

const SHADES = 32;

/** From idle to busiest. The lightness runs one way, so that it can be read without the hue. Idle stands apart. */
function shadesOf(dark: boolean): string[] {
  return Array.from({ length: SHADES + 1 }, (_, shade) => {
    if (shade === 0) return dark ? "hsl(220, 15%, 7%)" : "hsl(42, 100%, 99%)";
    const heat = shade / SHADES;
    return dark
      ? `hsl(${50 * heat - 5}, ${35 + 60 * heat}%, ${19 + 50 * heat}%)`
      : `hsl(${42 - 46 * heat}, ${92 - 14 * heat}%, ${90 - 57 * heat}%)`;
  });
}

function drawCells(timeline: Timeline, steps: Steps, layout: Layout, shades: string[], top: number): Drawing {
  const paint = ({ ctx, bbox }: uPlot) => {
    const across = (share: number) => Math.round(bbox.left + share * bbox.width);
    const down = (share: number) => Math.round(bbox.top + (1 - share) * bbox.height);
    ctx.save();
    timeline.buckets.forEach((bucket, index) => {
      if (!isRecorded(bucket)) return;
      // It rounds up, so that only an idle cell has the idle shade.
      ctx.fillStyle = shades[Math.min(Math.ceil((SHADES * loadOf(timeline, bucket)) / top), SHADES)] ?? "";
      for (const box of layout.boxes(steps.stretch(index))) {
        const [x, y] = [across(box.left), down(box.top)];
        ctx.fillRect(x, y, across(box.right) - x, down(box.bottom) - y);
      }
    });
    ctx.restore();
  };
  return {
    span: layout.span,
    top: SECOND_MS,
    axis: { splits: [0, 250, 500, 750, SECOND_MS], values: (_, offsets) => offsets.map((ms) => `${ms} ms`) },
    // uPlot draws no axis without a series.
    data: [[...layout.span], [0, 0]],
    series: [{ paths: () => null, points: { show: false } }],
    paint,
  };
}

/** What the canvas shows, for those who do not see it. A second's cells are one text, as there are thousands. */
function CellTable({ timeline, steps }: { timeline: Timeline; steps: Steps }) {
  const { zone } = usePage();
  const seconds: { first: number; cells: Bucket[] }[] = [];
  timeline.buckets.forEach((bucket, index) => {
    if (index === 0 || steps.startMs(index) % SECOND_MS === 0) seconds.push({ first: index, cells: [] });
    seconds.at(-1)?.cells.push(bucket);
  });
  const textOf = (cell: Bucket) => (isRecorded(cell) ? formatLoad(timeline, loadOf(timeline, cell)) : "none");
  return (
    <div class="chart-unseen">
      <table aria-label="Figures of the heat map">
        <thead>
          <tr>
            <th scope="col">From</th>
            <th scope="col">{`${timeline.axis.label} in each ${steps.ms} ms`}</th>
          </tr>
        </thead>
        <tbody>
          {seconds.map(({ first, cells }) => (
            <tr key={first} data-time={cells[0]?.time}>
              <th scope="row">{formatTime(steps.window(first).since, zone)}</th>
              <td data-values={cells.map(({ value }) => value).join(" ")}>{cells.map(textOf).join(", ")}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function HeatMap({ timeline }: { timeline: Timeline }) {
  const dark = useDark();
  const { steps, layout, top, table } = useMemo(() => {
    const steps = new Steps(timeline);
    const loads = timeline.buckets.map((bucket) => loadOf(timeline, bucket));
    const table = <CellTable timeline={timeline} steps={steps} />;
    return { steps, layout: columnLayout(stretchOf(timeline)), top: topLoad(timeline, loads), table };
  }, [timeline]);
  const shades = useMemo(() => shadesOf(dark), [dark]);
  const drawing = useMemo(
    () => drawCells(timeline, steps, layout, shades, top),
    [timeline, steps, layout, shades, top],
  );
  return (
    <div class="chart-row chart-heat">
      <Figure label="Time in the heat map" timeline={timeline} steps={steps} layout={layout} drawing={drawing} />
      <div class="chart-side">
        <div class="chart-shades" style={{ background: `linear-gradient(to right, ${shades.join()})` }} />
        <div class="chart-ends figure">
          <span>idle</span>
          <span>{formatLoadWithUnit(timeline, top)}</span>
        </div>
        <p class="muted">
          Each column is one second, read upwards. A stall is an idle streak. Periodic work makes lines, level or
          slanted.
        </p>
      </div>
      {table}
    </div>
  );
}
