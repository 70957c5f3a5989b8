// The labels beneath a picture. The first is its exact start, with date and zone; the others lie at round times.
import { formatTime, hasDate, msToTime, timeParts } from "../format";
import type { Layout } from "./layout";

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 60e3, 3600e3, 86400e3];
const STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];
const MIN_APART_PX = 96;
const LETTER_PX = 6.6;

/** How far the zone's clocks are ahead of UTC. */
function offsetMs(ms: number, like: string, zone: string): number {
  const [, sign, hours, minutes] = /([+-])(\d+):(\d+)/.exec(timeParts(msToTime(ms, like), zone).offset) ?? [];
  return sign ? Number(`${sign}1`) * (Number(hours) * HOUR + Number(minutes) * MINUTE) : 0;
}

function ticksOf({ span: [start, end], columnMs }: Layout, widthPx: number, like: string, zone: string): number[] {
  const least = Math.max(((end - start) * MIN_APART_PX) / widthPx, columnMs);
  const step = STEPS_MS.find((ms) => ms >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = offsetMs(start, like, zone);
  const ticks = new Set<number>();
  for (let ms = Math.ceil((start + offset) / step) * step - offset; ms < end; ms += step)
    // Long steps stay at round hours when the clocks are changed.
    ticks.add(step > HOUR ? ms + offset - offsetMs(ms, like, zone) : ms);
  return [...ticks];
}

/** Leaves out what is zero, and what the label before it has said. */
function labelOf(time: string, before: string, zone: string, inMinutes: boolean): string {
  const [now, last] = [timeParts(time, zone), timeParts(before, zone)];
  if (!hasDate(time)) return now.clock;
  const date = now.date === last.date ? "" : now.date;
  const clock = date && now.clock === "00:00:00" ? "" : inMinutes ? now.clock.replace(/:00$/, "") : now.clock;
  return [date, clock, now.offset !== last.offset && now.offset].filter(Boolean).join(" ");
}

/** `like` is a time on the same clock. */
export function timeLabels(layout: Layout, widthPx: number, like: string, zone: string) {
  const ticks = widthPx > 0 ? ticksOf(layout, widthPx, like, zone) : [];
  const inMinutes = ticks.every((ms) => ms % MINUTE === 0);
  let before = msToTime(layout.span[0], like);
  const labels = [{ x: 0, text: formatTime(before, zone) }];
  const endPx = ({ x, text }: (typeof labels)[number]) => x * widthPx + (text.length + 1) * LETTER_PX;

  for (const ms of ticks) {
    const time = msToTime(ms, like);
    const label = { x: layout.x(ms), text: labelOf(time, before, zone, inMinutes) };
    if (labels.some((other) => endPx(other) > label.x * widthPx) || endPx(label) > widthPx) continue;
    labels.push(label);
    before = time;
  }
  return labels;
}
