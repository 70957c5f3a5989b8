// Where a time lies in a picture. Places are shares of the picture, from its lower left corner.
import type { Stretch } from "./timeline";

export interface Box {
  left: number;
  right: number;
  bottom: number;
  top: number;
}

export interface Layout {
  /** What lies between the left edge and the right. */
  span: Stretch;
  /** How far the arrows to the right and upwards move; they move a step where it is 0. */
  columnMs: number;
  x: (ms: number) => number;
  timeAt: (x: number, y: number) => number;
  boxes: (stretch: Stretch) => Box[];
}

export const SECOND_MS = 1000;

function shareOf([start, end]: Stretch): Layout["x"] {
  return (ms) => Math.min(Math.max((ms - start) / (end - start || 1), 0), 1);
}

/** Time runs from left to right. */
export function lineLayout(span: Stretch): Layout {
  const x = shareOf(span);
  return {
    span,
    columnMs: 0,
    x,
    timeAt: (share) => span[0] + share * (span[1] - span[0]),
    boxes: ([start, end]) =>
      end > span[0] && start < span[1] ? [{ left: x(start), right: x(end), bottom: 0, top: 1 }] : [],
  };
}

/** Time runs up a column for a second, and goes on at the foot of the next. */
export function columnLayout([start, end]: Stretch): Layout {
  const [first, last] = [Math.floor(start / SECOND_MS), Math.ceil(end / SECOND_MS)];
  const span: Stretch = [first * SECOND_MS, last * SECOND_MS];
  const x = shareOf(span);
  const box = (from: number, to: number, bottom: number, top: number): Box => ({
    left: x(from * SECOND_MS),
    right: x(to * SECOND_MS),
    bottom,
    top,
  });
  return {
    span,
    columnMs: SECOND_MS,
    x,
    timeAt: (across, up) => (first + Math.floor(across * (last - first)) + up) * SECOND_MS,
    boxes: ([fromMs, toMs]) => {
      const [from, to] = [Math.floor(fromMs / SECOND_MS), Math.floor(toMs / SECOND_MS)];
      const [bottom, top] = [(fromMs % SECOND_MS) / SECOND_MS, (toMs % SECOND_MS) / SECOND_MS];
      const whole = bottom > 0 ? from + 1 : from;
      const boxes =
        from === to
          ? [box(from, from + 1, bottom, top)]
          : [box(from, whole, bottom, 1), box(whole, to, 0, 1), box(to, to + 1, 0, top)];
      return boxes.filter((one) => one.right > one.left && one.top > one.bottom);
    },
  };
}

export function percent(share: number): string {
  return `${100 * share}%`;
}
