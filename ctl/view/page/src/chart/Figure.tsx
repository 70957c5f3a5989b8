// A picture of a timeline, with what all such pictures have: times, gaps, marks, the base, a tip and selecting.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { usePage } from "../page";
import { Canvas, type Drawing, MARGIN_PX } from "./Canvas";
import { type Layout, percent } from "./layout";
import { Marks } from "./Marks";
import { timeLabels } from "./timeLabels";
import { gapsOf, type Steps, type Stretch, stretchOf, type Timeline } from "./timeline";
import { describeStep, RunTip, StepTip, Tip } from "./Tip";
import { useBrush } from "./useBrush";

const MIN_HEIGHT_FOR_TEXT = 0.15;

interface Props {
  label: string;
  timeline: Timeline;
  steps: Steps;
  layout: Layout;
  drawing: Drawing;
  /** It lies beneath another, which has the times and the marks. */
  isBare?: boolean;
}

function useSize() {
  const ref = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}

function Band({ kind, text, layout, stretch }: { kind: string; text?: string; layout: Layout; stretch: Stretch }) {
  const boxes = layout.boxes(stretch);
  const areas = boxes.map(({ left, right, bottom, top }) => (right - left) * (top - bottom));
  const biggest = areas.indexOf(Math.max(...areas));
  return (
    <>
      {boxes.map(({ left, right, bottom, top }, index) => (
        <div
          key={index}
          class="chart-band"
          data-band={kind}
          style={{
            left: percent(left),
            width: percent(right - left),
            bottom: percent(bottom),
            height: percent(top - bottom),
          }}
        >
          {text && index === biggest && top - bottom >= MIN_HEIGHT_FOR_TEXT && <span>{text}</span>}
        </div>
      ))}
    </>
  );
}

export function Figure({ label, timeline, steps, layout, drawing, isBare = false }: Props) {
  const { about, baseWindow, zone, setWindow, update } = usePage();
  const [frame, { width, height }] = useSize();
  const area = useRef<HTMLDivElement>(null);
  const widthPx = width - MARGIN_PX.left - MARGIN_PX.right;
  const takesBase = about.baseInputs.length === 0;
  const { cursor, run, purpose, handlers } = useBrush(steps, layout, takesBase, (from, to, purpose) =>
    purpose === "base" ? update({ compare: true, base: steps.window(from, to) }) : setWindow(steps.window(from, to)),
  );

  // These stay as they are while the pointer moves.
  const gaps = useMemo(
    () =>
      gapsOf(timeline, steps).map((gap) => (
        <Band key={gap[0]} kind="gap" text="Not recorded" layout={layout} stretch={gap} />
      )),
    [timeline, steps, layout],
  );
  const edges = useMemo(
    () => (
      <>
        <div class="chart-times figure">
          {timeLabels(layout, widthPx, timeline.since, zone).map(({ x, text }) => (
            <span key={x} style={{ left: percent(x) }}>
              {text}
            </span>
          ))}
        </div>
        <Marks timeline={timeline} layout={layout} />
      </>
    ),
    [timeline, layout, widthPx, zone],
  );

  const [sinceMs, untilMs] = stretchOf(timeline);
  const pointedAt = cursor === undefined ? undefined : layout.boxes(steps.stretch(cursor))[0];
  return (
    <div ref={frame} class="chart-figure">
      <Canvas drawing={drawing} width={width} height={height} />
      <div ref={area} class="chart-area" style={MARGIN_PX}>
        <div
          class="chart-brush"
          tabIndex={0}
          role="slider"
          aria-label={label}
          aria-description="Arrow keys move, with Shift they extend, and Enter selects. Shift+Enter sets the base."
          aria-valuemin={steps.first}
          aria-valuemax={steps.last}
          aria-valuenow={cursor ?? 0}
          aria-valuetext={describeStep(timeline, steps, cursor ?? 0, zone)}
          data-since={timeline.since}
          data-until={timeline.until}
          {...handlers}
        >
          <Band kind="outside" text="Not selected" layout={layout} stretch={[layout.span[0], sinceMs]} />
          <Band kind="outside" text="Not selected" layout={layout} stretch={[untilMs, layout.span[1]]} />
          {gaps}
          {baseWindow && <Band kind="base" text="Base" layout={layout} stretch={stretchOf(baseWindow)} />}
          {run && <Band kind={purpose} layout={layout} stretch={steps.stretch(...run)} />}
          {cursor !== undefined && <Band kind="cursor" layout={layout} stretch={steps.stretch(cursor)} />}
        </div>
        {!isBare && edges}
        {cursor !== undefined && pointedAt && (
          <Tip beneath={area.current} x={(pointedAt.left + pointedAt.right) / 2}>
            {run ? (
              <RunTip window={steps.window(...run)} purpose={purpose} />
            ) : (
              <StepTip timeline={timeline} steps={steps} index={cursor} />
            )}
          </Tip>
        )}
      </div>
    </div>
  );
}
