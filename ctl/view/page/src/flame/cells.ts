// Chooses what is drawn at one zoom. A screen shows some hundreds of boxes, however many the tree has.
import { boxesAbove, boxesOf, childrenOf, keyOf, type Spot, sumOver, type Tree } from "./tree";

const MIN_PIXELS = 3;
const MIN_RUN_PIXELS = 1.5;
/** Past so many in a screen, boxes are merged even if they are a little wider, so that a zoom makes no pause. */
const CELLS_IN_LAPTOP_SCREEN = 550;
const LAPTOP_PIXELS = 1366;
const MAX_MERGED_PIXELS = 24;
/** A wider run is split, so that a zoom into one always shows more. */
const MAX_RUN_SHARE = 1 / 8;

export interface Cell extends Spot {
  /** Those that it stands for. */
  boxes: number[];
  pixels: number;
  row: number;
  /** It holds the zoomed spot, and so is wider than it is drawn. */
  isAbove: boolean;
  parent: Cell | undefined;
  children: Cell[];
}

export interface Layout {
  root: Cell;
  zoomed: Cell;
  /** By `keyOf`; those of each row are in order from the left. */
  cells: Map<string, Cell>;
  rowCount: number;
}

function place(tree: Tree, zoom: Spot, pixels: number, minPixels: number): Layout {
  const cells = new Map<string, Cell>();
  const add = (parent: Cell | undefined, spot: Spot, boxes: number[], width: number): Cell => {
    const cell: Cell = {
      ...spot,
      boxes,
      pixels: width,
      row: parent ? parent.row + 1 : 0,
      isAbove: false,
      parent,
      children: [],
    };
    parent?.children.push(cell);
    cells.set(keyOf(cell), cell);
    return cell;
  };

  let holder: Cell | undefined;
  for (const box of boxesAbove(tree, zoom)) (holder = add(holder, { box }, [box], pixels)).isAbove = true;
  const zoomed = add(holder, zoom, boxesOf(tree, zoom), pixels);
  const scale = pixels / sumOver(tree.width, zoomed.boxes);

  const queue = [zoomed];
  for (const cell of queue) {
    const children = cell.run ? cell.boxes : childrenOf(tree, cell.box);
    const first = cell.run?.[0] ?? 0;
    let next = 0;
    for (; next < children.length && tree.width[children[next]!]! * scale >= minPixels; next++) {
      const box = children[next]!;
      queue.push(add(cell, { box }, [box], tree.width[box]! * scale));
    }
    while (next < children.length) {
      const from = next;
      let width = 0;
      while (next < children.length && width < pixels * MAX_RUN_SHARE) width += tree.width[children[next++]!]! * scale;
      if (width >= MIN_RUN_PIXELS)
        add(cell, { box: cell.box, run: [first + from, first + next] }, children.slice(from, next), width);
    }
  }
  const all = [...cells.values()];
  return { root: all[0]!, zoomed, cells, rowCount: all.reduce((count, { row }) => Math.max(count, row + 1), 0) };
}

export function layOut(tree: Tree, zoom: Spot, pixels: number, screenRows: number): Layout {
  const maxCells = CELLS_IN_LAPTOP_SCREEN * Math.max(pixels / LAPTOP_PIXELS, 1);
  for (let minPixels = MIN_PIXELS; ; minPixels *= Math.SQRT2) {
    const layout = place(tree, zoom, pixels, minPixels);
    const inScreen = [...layout.cells.values()].filter(({ row }) => row < layout.zoomed.row + screenRows);
    if (inScreen.length - layout.zoomed.row <= maxCells || minPixels >= MAX_MERGED_PIXELS) return layout;
  }
}

/** The next cell in the same row, to the left (-1) or to the right (1). */
export function beside({ cells }: Layout, cell: Cell, step: -1 | 1): Cell | undefined {
  const row = [...cells.values()].filter((other) => other.row === cell.row);
  return row[row.indexOf(cell) + step];
}
