// Points at a step of a picture, and sweeps out a run of steps, by pointer and by keyboard.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { holdRefresh } from "../refresh";
import type { Layout } from "./layout";
import type { Steps } from "./timeline";

const MIN_DRAG_PX = 4;
const COLUMNS_IN_A_PAGE = 10;
// The right and the upper edge still belong to the last step.
const ALMOST_ALL = 1 - 1e-5;

export type Purpose = "window" | "base";

/** In milliseconds, which keep their meaning when a live picture moves on. */
interface Place {
  at: number;
  anchor?: number;
  purpose?: Purpose;
}

export interface Brush {
  cursor: number | undefined;
  /** The first and the last step that have been swept. */
  run: readonly [number, number] | undefined;
  purpose: Purpose;
  handlers: JSX.DOMAttributes<HTMLDivElement>;
}

type Pointing = JSX.TargetedPointerEvent<HTMLDivElement>;

export function useBrush(
  steps: Steps,
  layout: Layout,
  takesBase: boolean,
  choose: (from: number, to: number, purpose: Purpose) => void,
): Brush {
  const [place, setPlace] = useState<Place>();
  const press = useRef<{ x: number; y: number; ms: number; isDrag: boolean }>();
  const isSweeping = place?.anchor !== undefined;
  useEffect(() => (isSweeping ? holdRefresh() : undefined), [isSweeping]);

  const middleOf = (index: number) => steps.startMs(steps.clamp(index) + 0.5);
  const runOf = (a: number, b: number) => [steps.at(Math.min(a, b)), steps.at(Math.max(a, b))] as const;
  const timeOf = ({ clientX, clientY, currentTarget }: Pointing) => {
    const { left, bottom, width, height } = currentTarget.getBoundingClientRect();
    const within = (share: number) => Math.min(Math.max(share, 0), ALMOST_ALL);
    return layout.timeAt(within((clientX - left) / width), within((bottom - clientY) / height));
  };
  const purposeOf = (shiftKey: boolean) => (shiftKey && takesBase ? "base" : "window");
  const finish = (anchor: number, at: number, shiftKey: boolean) => {
    setPlace(undefined);
    choose(...runOf(anchor, at), purposeOf(shiftKey));
  };
  const cancel = () => {
    press.current = undefined;
    setPlace(undefined);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const at = place?.at ?? middleOf(0);
    const column = Math.round(layout.columnMs / steps.ms) || 1;
    const moves: Record<string, number | undefined> = {
      ArrowRight: column,
      ArrowLeft: -column,
      ArrowUp: 1,
      ArrowDown: -1,
      PageUp: COLUMNS_IN_A_PAGE * column,
      PageDown: -COLUMNS_IN_A_PAGE * column,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    if (move !== undefined)
      setPlace({ at: middleOf(steps.at(at) + move), anchor: event.shiftKey ? (place?.anchor ?? at) : undefined });
    else if (event.key === "Enter" && place) finish(place.anchor ?? at, at, event.shiftKey);
    else if (event.key === "Escape" && place) cancel();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  const handlers: Brush["handlers"] = {
    onKeyDown,
    onPointerDown: (event) => {
      if (event.button !== 0) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      press.current = { x: event.clientX, y: event.clientY, ms: timeOf(event), isDrag: false };
      setPlace({ at: press.current.ms });
    },
    onPointerMove: (event) => {
      const start = press.current;
      if (start) {
        const upPx = layout.columnMs > 0 ? event.clientY - start.y : 0;
        start.isDrag ||= Math.hypot(event.clientX - start.x, upPx) >= MIN_DRAG_PX;
      }
      const purpose = purposeOf(event.shiftKey);
      setPlace({ at: timeOf(event), anchor: start?.isDrag ? start.ms : undefined, purpose });
    },
    onPointerUp: (event) => {
      if (press.current?.isDrag) finish(press.current.ms, timeOf(event), event.shiftKey);
      press.current = undefined;
    },
    onPointerCancel: cancel,
    onPointerLeave: () => press.current ?? setPlace(undefined),
    onFocus: ({ currentTarget }) => {
      if (currentTarget.matches(":focus-visible")) setPlace((now) => now ?? { at: middleOf(0) });
    },
    onBlur: cancel,
  };

  return {
    cursor: place && steps.at(place.at),
    run: place?.anchor === undefined ? undefined : runOf(place.anchor, place.at),
    purpose: place?.purpose ?? "window",
    handlers,
  };
}
