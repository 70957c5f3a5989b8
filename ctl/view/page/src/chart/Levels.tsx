// Levels that go with the bars, such as a thread pool's queue. Each has a lane and a scale of its own.
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import { themeColour } from "../colours";
import { formatValue, visible } from "../format";
import type { Drawing } from "./Canvas";
import { Figure } from "./Figure";
import type { Layout } from "./layout";
import { closed, edgesOf, type Level, type Steps, stretchOf, type Timeline } from "./timeline";

interface Props {
  timeline: Timeline;
  steps: Steps;
  layout: Layout;
}

/** The mean is filled, and the highest value of each step is a line above it. */
function drawLevel(timeline: Timeline, steps: Steps, level: Level): Drawing {
  const top = Math.max(level.highest, 1);
  const stepped = { paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 1 }), points: { show: false } };
  return {
    span: stretchOf(timeline),
    top,
    axis: { splits: [0, top], values: (_, values) => values.map((value) => formatValue(value, level.unit)) },
    data: [edgesOf(timeline, steps), ...[level.values, level.peaks].map(closed)],
    series: [
      { ...stepped, width: 0, fill: () => themeColour("--accent-soft") },
      { ...stepped, width: 1.5, stroke: () => themeColour("--accent") },
    ],
  };
}

function Lane({ timeline, steps, layout, level }: Props & { level: Level }) {
  const drawing = useMemo(() => drawLevel(timeline, steps, level), [timeline, steps, level]);
  const label = visible(level.label);
  return (
    <div class="chart-row chart-level" data-name={level.name}>
      <Figure label={`Time in ${label}`} timeline={timeline} steps={steps} layout={layout} drawing={drawing} isBare />
      <div class="chart-side figure">
        <span class="chart-name chart-what">{label}</span>
        <span class="muted" data-value={level.highest}>
          at most {formatValue(level.highest, level.unit)}
        </span>
      </div>
    </div>
  );
}

export function Levels(props: Props) {
  return (
    <>
      {props.timeline.levels?.map((level) => (
        <Lane key={level.name} {...props} level={level} />
      ))}
    </>
  );
}
