// Tells the exact times and figures of what is pointed at.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatCount, formatDuration, formatValue, formatWindow, lengthNs, visible } from "../format";
import { usePage } from "../page";
import type { TimeWindow } from "../selection";
import { MARGIN_PX } from "./Canvas";
import { Swatch } from "./Swatch";
import { formatLoad, formatLoadWithUnit, isRecorded, loadOf, type Steps, type Timeline } from "./timeline";
import type { Purpose } from "./useBrush";

const EDGE_PX = 8;
const NOT_RECORDED = "Nothing was recorded.";

/** It hangs beneath the picture, at that share of its width, so that it hides nothing of it. */
export function Tip({ beneath, x, children }: { beneath: Element | null; x: number; children: ComponentChildren }) {
  const tip = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!tip.current || !beneath) return;
    const { left, width, bottom } = beneath.getBoundingClientRect();
    const { style, offsetWidth } = tip.current;
    const wanted = left + x * width - offsetWidth / 2;
    style.left = `${Math.max(Math.min(wanted, innerWidth - offsetWidth - EDGE_PX), EDGE_PX)}px`;
    style.top = `${bottom + MARGIN_PX.bottom}px`;
  });
  return (
    <div ref={tip} class="chart-tip figure" role="tooltip">
      {children}
    </div>
  );
}

export function When({ window }: { window: TimeWindow }) {
  const { zone } = usePage();
  return (
    <div class="chart-when" data-since={window.since} data-until={window.until}>
      {formatWindow(window, zone)}
    </div>
  );
}

export function RunTip({ window, purpose }: { window: TimeWindow; purpose: Purpose }) {
  const length = formatDuration(lengthNs(window));
  return (
    <>
      <When window={window} />
      <p class="muted">{purpose === "base" ? `${length} to compare with` : `${length} to select`}. Esc cancels.</p>
    </>
  );
}

export function describeStep(timeline: Timeline, steps: Steps, index: number, zone: string): string {
  const bucket = timeline.buckets[index];
  const load = isRecorded(bucket) ? formatLoadWithUnit(timeline, loadOf(timeline, bucket)) : NOT_RECORDED;
  return `${formatWindow(steps.window(index), zone)}: ${load}`;
}

export function StepTip({ timeline, steps, index }: { timeline: Timeline; steps: Steps; index: number }) {
  const window = steps.window(index);
  const bucket = timeline.buckets[index];
  if (!isRecorded(bucket))
    return (
      <>
        <When window={window} />
        <p class="muted">{NOT_RECORDED}</p>
      </>
    );

  const figures = (value: number, peak: number | null | undefined) => (
    <>
      <td>{formatLoad(timeline, loadOf(timeline, bucket, value))}</td>
      <td data-value={peak ?? value}>{formatValue(peak ?? value, timeline.unit)}</td>
    </>
  );
  return (
    <>
      <When window={window} />
      <table>
        <thead class="muted">
          <tr>
            <td />
            <td>{timeline.level ? "mean" : visible(timeline.axis.label)}</td>
            <td>{timeline.level ? "at most" : "in all"}</td>
          </tr>
        </thead>
        <tbody>
          {timeline.series.map((series, rank) => {
            const value = series.values[index];
            return value ? (
              <tr key={rank}>
                <th scope="row">
                  <Swatch series={series} all={timeline.series} />
                  {visible(series.name)}
                </th>
                {figures(value, series.peaks?.[index])}
              </tr>
            ) : null;
          })}
        </tbody>
        <tfoot>
          <tr>
            <th scope="row">Total</th>
            {figures(bucket.value, bucket.peak)}
          </tr>
        </tfoot>
      </table>
      {timeline.levels?.map(({ name, label, unit, peaks }) => {
        const peak = peaks[index] ?? null;
        return (
          <p key={name} class="chart-what">
            {visible(label)}: {peak === null ? "not recorded" : `at most ${formatValue(peak, unit)}`}
          </p>
        );
      })}
      {bucket.heldNs < lengthNs(window) && (
        <p class="muted">Only {formatDuration(bucket.heldNs)} of it was recorded.</p>
      )}
      {bucket.lost > 0 && <p class="chart-lost">Samples lost: {formatCount(bucket.lost)}</p>}
    </>
  );
}
