// The drawn boxes, under the pointer and the keyboard.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useDark } from "../colours";
import type { Action } from "./actions";
import { beside, type Cell, layOut } from "./cells";
import { cellAt, draw, elementId, markMatches, ROW_PIXELS } from "./draw";
import { Menu, type Pointed, Tip } from "./Popups";
import type { Found } from "./search";
import { keyOf, ROOT, type Spot, type Tree } from "./tree";

/** Of the callers that stay in sight above a zoomed box. */
const CONTEXT_ROWS = 3;
/** Deeper rows are drawn so many at a time, as one scrolls. */
const ROW_STEP = 40;

interface Props {
  tree: Tree;
  zoom: Spot;
  /** Changes with the zoom, and not when only the figures are new. */
  zoomKey: string;
  cursor: Spot;
  found: Found | undefined;
  zoomTo: (spot: Spot) => void;
  moveCursor: (spot: Spot) => void;
  actionsOf: (spot: Spot) => Action[];
}

export function Graph({ tree, zoom, zoomKey, cursor, found, zoomTo, moveCursor, actionsOf }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef<HTMLDivElement>(null);
  const dark = useDark();
  const [pixels, setPixels] = useState(0);
  const [screenRows, setScreenRows] = useState(0);
  const [seen, setSeen] = useState({ zoomKey, rows: 0 });
  const [tip, setTip] = useState<Pointed>();
  const [menu, setMenu] = useState<Pointed>();

  const layout = useMemo(
    () => (pixels > 0 ? layOut(tree, zoom, pixels, screenRows) : undefined),
    [tree, zoom, pixels, screenRows],
  );
  const current = layout && (layout.cells.get(keyOf(cursor)) ?? layout.zoomed);
  const zoomedRow = layout?.zoomed.row;
  const rows = Math.min(
    Math.max((zoomedRow ?? 0) + screenRows + CONTEXT_ROWS, seen.zoomKey === zoomKey ? seen.rows : 0),
    layout?.rowCount ?? 0,
  );

  const followScroll = () => {
    const { scrollTop = 0, clientHeight = 0 } = scroller.current ?? {};
    const needed = Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + CONTEXT_ROWS;
    if (needed > rows && rows < (layout?.rowCount ?? 0)) setSeen({ zoomKey, rows: needed + ROW_STEP });
  };

  useLayoutEffect(() => {
    const measure = () => {
      setPixels(place.current?.clientWidth ?? 0);
      setScreenRows(Math.ceil((scroller.current?.clientHeight ?? 0) / ROW_PIXELS));
    };
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    measure();
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (place.current && layout) return draw(place.current, tree, layout, rows, dark);
  }, [tree, layout, rows, dark]);

  useLayoutEffect(() => {
    if (place.current) markMatches(place.current, found);
  }, [found, layout, rows, dark]);

  useLayoutEffect(() => {
    const element = current && document.getElementById(elementId(current));
    element?.setAttribute("aria-selected", "true");
    return () => element?.removeAttribute("aria-selected");
  }, [current, rows, dark]);

  useLayoutEffect(() => {
    scroller.current?.scrollTo({ top: ((zoomedRow ?? 0) - CONTEXT_ROWS) * ROW_PIXELS });
  }, [zoomKey, zoomedRow]);

  const pointed = (event: MouseEvent): Pointed | undefined => {
    const cell = cellAt(event.target);
    return cell && { cell, x: event.clientX, y: event.clientY };
  };

  const step = (cell: Cell | undefined) => {
    if (!cell) return;
    moveCursor(cell);
    document.getElementById(elementId(cell))?.scrollIntoView({ block: "nearest" });
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (!layout || !current || event.ctrlKey || event.metaKey || event.altKey) return;
    const isZoomed = layout.zoomed.parent !== undefined;
    const keys: Record<string, (() => void) | undefined> = {
      ArrowUp: () => step(current.parent),
      ArrowDown: () => step(current.children[0]),
      ArrowLeft: () => step(beside(layout, current, -1)),
      ArrowRight: () => step(beside(layout, current, 1)),
      Enter: () => zoomTo(current),
      Backspace: isZoomed ? () => zoomTo(layout.zoomed.parent ?? layout.root) : undefined,
      Escape: isZoomed ? () => zoomTo({ box: ROOT }) : undefined,
    };
    const run = keys[event.key] ?? actionsOf(current).find(({ key }) => key === event.key)?.run;
    if (!run) return;
    event.preventDefault();
    setTip(undefined);
    run();
  };

  const onClick = (event: MouseEvent) => {
    const cell = cellAt(event.target);
    // The library would zoom too.
    event.stopPropagation();
    if (cell) zoomTo(cell);
  };

  const onContextMenu = (event: MouseEvent) => {
    const at = pointed(event);
    if (!at || actionsOf(at.cell).length === 0) return;
    event.preventDefault();
    moveCursor(at.cell);
    setMenu(at);
  };

  const closeMenu = () => {
    setMenu(undefined);
    setTip(undefined);
    scroller.current?.focus();
  };

  const isDrawn = (at: Pointed | undefined): at is Pointed => !!at && layout?.cells.get(keyOf(at.cell)) === at.cell;
  return (
    <>
      <div
        ref={scroller}
        class="flame-boxes"
        role="tree"
        aria-label="Calls. The arrow keys move, Enter zooms in, and Backspace or Escape out."
        aria-activedescendant={current && elementId(current)}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onClickCapture={onClick}
        onContextMenu={onContextMenu}
        onMouseMove={(event) => setTip(pointed(event))}
        onMouseLeave={() => setTip(undefined)}
        onScroll={followScroll}
      >
        <div ref={place} style={{ height: (layout?.rowCount ?? 0) * ROW_PIXELS }} />
      </div>
      {isDrawn(menu) ? (
        <Menu at={menu} actions={actionsOf(menu.cell)} close={closeMenu} />
      ) : (
        layout && isDrawn(tip) && <Tip tree={tree} at={tip} zoomed={layout.zoomed} />
      )}
    </>
  );
}
