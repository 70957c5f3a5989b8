// Hands a layout to d3-flame-graph. The library's own zoom and search are not used: they know only what is drawn.
import flamegraph, { type Node } from "d3-flame-graph";
import { select } from "d3-selection";
import type { Cell, Layout } from "./cells";
import { isNoise, titleOf, weightOf } from "./figures";
import { colourOfCell, labelOf } from "./paint";
import { type Found, MATCHES } from "./search";
import { keyOf, type Tree } from "./tree";

declare module "d3-selection" {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  interface Selection<GElement extends BaseType, Datum, PElement extends BaseType, PDatum> {
    /** From d3-transition, which the library brings. */
    interrupt(): this;
  }
}

export const ROW_PIXELS = 19;
/** Below it the library shows no label. */
const LABEL_PIXELS = 35;

export function elementId(cell: Cell): string {
  return `flame-${keyOf(cell)}`;
}

export function cellAt(target: EventTarget | null): Cell | undefined {
  const element = target instanceof Element && target.closest("g");
  return element ? select<SVGGElement, Node<Cell>>(element).datum().data : undefined;
}

function eachCell(place: HTMLElement, visit: (element: SVGGElement, cell: Cell) => void): void {
  select(place)
    .selectAll<SVGGElement, Node<Cell>>("g")
    .each(function ({ data }) {
      visit(this, data);
    });
}

function describe(tree: Tree, element: SVGGElement, cell: Cell): void {
  element.id = elementId(cell);
  element.setAttribute("role", "treeitem");
  element.setAttribute("aria-level", String(cell.row + 1));
  element.setAttribute("aria-label", titleOf(tree, cell));
  element.setAttribute("data-value", String(weightOf(tree.now, cell.boxes)));
  if (tree.change) element.setAttribute("data-base", String(weightOf(tree.change.base, cell.boxes)));
  if (isNoise(tree, cell.boxes)) element.setAttribute("data-noise", "");
  if (cell.run) element.classList.add("run");
  if (cell.isAbove) element.classList.add("above");
}

/** The library would grow each new box from nothing for 250 ms, which no setting turns off. */
function showAtOnce(tree: Tree, element: SVGGElement, cell: Cell): void {
  const parts = select(element);
  parts.select("rect").interrupt().attr("width", parts.attr("width"));
  const label = parts.select("div").interrupt();
  if (cell.pixels < LABEL_PIXELS) parts.select("foreignObject").remove();
  else label.text(labelOf(tree, cell));
}

/** Draws the first rows, and returns the function that takes them away again. */
export function draw(place: HTMLDivElement, tree: Tree, layout: Layout, rows: number, dark: boolean): () => void {
  const nothing = () => undefined;
  const chart = flamegraph<Cell>()
    .width(layout.root.pixels)
    .height(layout.rowCount * ROW_PIXELS)
    .cellHeight(ROW_PIXELS)
    .inverted(true)
    .transitionDuration(0)
    .getValue((cell) => cell.pixels)
    .getChildren((cell) => (cell.row + 1 < rows ? cell.children : undefined))
    .getName(() => "")
    .setColorMapper(({ data }) => colourOfCell(tree, data, dark))
    // Without a tooltip, it would give each box one of the browser's.
    .tooltip(Object.assign(() => undefined, { show: nothing, hide: nothing }));

  chart(select(place).datum(layout.root));
  place.querySelector("svg")?.setAttribute("role", "none");
  eachCell(place, (element, cell) => {
    showAtOnce(tree, element, cell);
    describe(tree, element, cell);
  });
  return () => void chart.destroy();
}

/** A cell is marked "within" if a match lies in what it stands for and is not drawn. */
export function markMatches(place: HTMLElement, found: Found | undefined): void {
  eachCell(place, (element, cell) => {
    if (!found) return element.removeAttribute("data-match");
    const hidesMatch = cell.children.length === 0 && cell.boxes.some((box) => found.marks[box]);
    const isMatch = !cell.run && found.marks[cell.box] === MATCHES;
    element.setAttribute("data-match", isMatch ? "yes" : hidesMatch ? "within" : "no");
  });
}
