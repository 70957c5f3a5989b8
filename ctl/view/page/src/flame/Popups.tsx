// What floats beside the pointer: the figures of a box, and the menu of its actions.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { holdRefresh } from "../refresh";
import type { Action } from "./actions";
import type { Cell } from "./cells";
import { FigureList } from "./FigureList";
import { figuresOf, isNoise, samplesOf, shareOfZoom, titleOf } from "./figures";
import type { Tree } from "./tree";

export interface Pointed {
  cell: Cell;
  x: number;
  y: number;
}

const MARGIN_PIXELS = 8;

function usePlace({ x, y }: Pointed, gap: number): RefObject<HTMLDivElement> {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!element.current) return;
    const { offsetWidth, offsetHeight, style } = element.current;
    const fitsBelow = y + gap + offsetHeight + MARGIN_PIXELS <= innerHeight;
    style.left = `${Math.max(Math.min(x + gap, innerWidth - offsetWidth - MARGIN_PIXELS), 0)}px`;
    style.top = `${Math.max(fitsBelow ? y + gap : y - gap - offsetHeight, 0)}px`;
  });
  return element;
}

export function Tip({ tree, at, zoomed }: { tree: Tree; at: Pointed; zoomed: Cell }) {
  const { cell } = at;
  const isInZoom = !tree.change && zoomed.row > 0 && cell.row > zoomed.row;
  return (
    <div ref={usePlace(at, 14)} class="flame-popup flame-tip" role="tooltip">
      <b>{titleOf(tree, cell)}</b>
      <FigureList
        figures={[
          ...figuresOf(tree, cell),
          isInZoom ? shareOfZoom(tree, cell.boxes, zoomed.boxes) : undefined,
          samplesOf(tree, cell),
        ]}
      />
      {isNoise(tree, cell.boxes) && <p>Sampling alone can explain a change of this size.</p>}
      <p class="muted">{cell.run ? "Too thin to draw. Click to see them." : "Click to zoom, right-click for more."}</p>
    </div>
  );
}

export function Menu({ at, actions, close }: { at: Pointed; actions: Action[]; close: () => void }) {
  const element = usePlace(at, 2);
  useEffect(holdRefresh, []);
  useLayoutEffect(() => element.current?.querySelector("button")?.focus(), [element]);

  const choose = (action: Action) => {
    close();
    action.run();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const items = [...(element.current?.querySelectorAll("button") ?? [])];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const action = event.ctrlKey || event.metaKey ? undefined : actions.find(({ key }) => key === event.key);
    if (step) items.at((items.findIndex((item) => item === event.target) + step) % items.length)?.focus();
    else if (action) choose(action);
    else if (event.key === "Escape" || event.key === "Tab") close();
    else return;
    event.preventDefault();
  };
  return (
    <div class="flame-veil" onPointerDown={(event) => event.target === event.currentTarget && close()}>
      <div ref={element} class="flame-popup flame-menu" role="menu" onKeyDown={onKeyDown}>
        {actions.map((action) => (
          <button key={action.label} class="quiet" role="menuitem" title={action.hint} onClick={() => choose(action)}>
            {action.label} <kbd aria-hidden="true">{action.key}</kbd>
          </button>
        ))}
      </div>
    </div>
  );
}
