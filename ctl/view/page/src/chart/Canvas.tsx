// Lets uPlot draw the values, their axis and their grid. All that one can point at lies above it, as elements.
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { themeColour, useDark } from "../colours";
import type { Stretch } from "./timeline";

/** Around the picture: room for the marks above it, and for the axes. */
export const MARGIN_PX = { top: 18, right: 0, bottom: 20, left: 64 };

export interface Drawing {
  span: Stretch;
  top: number;
  axis: Pick<uPlot.Axis, "values" | "splits" | "incrs">;
  series: uPlot.Series[];
  data: uPlot.AlignedData;
  paint?: (plot: uPlot) => void;
}

export function Canvas({ drawing, width, height }: { drawing: Drawing; width: number; height: number }) {
  const place = useRef<HTMLDivElement>(null);
  const dark = useDark();

  useLayoutEffect(() => {
    if (!place.current || width === 0) return;
    const { span, top, axis, series, data, paint } = drawing;
    const options: uPlot.Options = {
      width,
      height,
      padding: [MARGIN_PX.top, MARGIN_PX.right, MARGIN_PX.bottom, 0],
      cursor: { show: false },
      legend: { show: false },
      scales: { x: { time: false, range: () => [...span] }, y: { range: () => [0, top] } },
      axes: [
        { show: false },
        {
          size: MARGIN_PX.left,
          space: 24,
          gap: 6,
          font: `11px ${themeColour("--font")}`,
          stroke: themeColour("--muted"),
          grid: { stroke: themeColour("--line"), width: 1 },
          ticks: { show: false },
          ...axis,
        },
      ],
      series: [{}, ...series],
      hooks: { draw: paint ? [paint] : [] },
    };
    const plot = new uPlot(options, data, place.current);
    return () => plot.destroy();
  }, [drawing, width, height, dark]);

  return <div ref={place} class="chart-canvas" aria-hidden="true" />;
}
