// Takes over from the still of an SVG flame graph: draws the boxes that svg-picture.c lists, and zooms and searches.
// Names go into the page only as text.
"use strict";

// In pixels. svg-picture.c has the same figures.
const WIDTH = 1200;
const MARGIN = 12;
const ROW = 18;
const COLUMN = 6.7;
const PADDING = 3;
const MIN_BOX = 0.5;
const SMALLER_CALLS_FILL = "#ebedf0";

const MIN_LABEL_COLUMNS = 3;
const MATCH_FILL = "#e879f9";
const TIP_ROOM = 120;
const MAX_TIP_COLUMNS = 1000;

/**
 * @typedef {object} Box
 * @property {Box | undefined} parent
 * @property {Box[]} children Widest first.
 * @property {number} name
 * @property {number} depth
 * @property {string} colour
 * @property {number} width
 * @property {number} self
 * @property {number} total
 * @property {number} baseSelf
 * @property {number} base
 * @property {boolean} isNoise
 */

/** @param {string} id */
const byId = (id) => /** @type {SVGGraphicsElement} */ (document.querySelector(`#${id}`));
/** @param {string} id */
const linesOf = (id) => (byId(id).textContent ?? "").split("\n").slice(0, -1);

const picture = /** @type {SVGSVGElement} */ (byId("picture"));
const graph = byId("graph");
const { step = "1", unit = "", colours = "" } = byId("boxes").dataset;
const names = linesOf("names");
const rows = linesOf("boxes");
const isDiff = rows[0].split(" ").length > 5;
const root = readBoxes();

const view = {
  zoomed: root,
  /** @type {boolean[] | undefined} By name. */
  matches: undefined,
  /** @type {Map<EventTarget | null, Box>} */
  boxOfShape: new Map(),
  width: WIDTH,
};

function readBoxes() {
  const palette = colours.split(" ");
  /** @type {Box[]} */
  const boxes = [];
  for (const row of rows) {
    const [parentIndex, name, colour, ...weights] = row.split(" ").map(Number);
    const [width, self, total = width, baseSelf = 0, base = 0, noise = 0] = weights.map((steps) => steps * Number(step));
    const parent = boxes.at(parentIndex);
    const depth = parent ? parent.depth + 1 : 0;
    const box = { parent, children: [], name, depth, colour: palette[colour], width, self, total, baseSelf, base, isNoise: noise > 0 };
    parent?.children.push(box);
    boxes.push(box);
  }
  return boxes[0];
}

/** @param {Box} box */
const calledWidth = (box) => box.width - Math.max(box.self, box.baseSelf);

/** @param {number} weight */
function weightText(weight) {
  if (unit === "bytes") {
    const power = [4, 3, 2, 1].find((power) => weight >= 1024 ** power) ?? 0;
    return `${(weight / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
  }
  if (unit !== "nanoseconds") return `${weight} ${unit}`;
  const [stepNs, name] = weight >= 1e9 || weight === 0 ? [1e6, "s"] : weight >= 1e6 ? [1e3, "ms"] : [1, "µs"];
  return `${Math.round(weight / stepNs) / 1000} ${name}`;
}

/** @param {number} part @param {number} whole */
const percentText = (part, whole) => `${((100 * part) / whole).toFixed(2)}%`;

/** @param {number} weight @param {boolean} isInZoom */
function shareText(weight, isInZoom) {
  const ofZoom = isInZoom && view.zoomed !== root ? `, ${percentText(weight, view.zoomed.total)} of the zoom` : "";
  return `${weightText(weight)}, ${percentText(weight, root.total)} of all${ofZoom}`;
}

/** @param {number} base @param {number} now */
const sidesText = (base, now) => `base ${weightText(base)}, now ${weightText(now)}`;

/** @param {number} base @param {number} now */
function changeText(base, now) {
  const sides = sidesText(base, now);
  if (base === now) return sides;
  const [sign, size] = [now > base ? "+" : "-", Math.abs(now - base)];
  return `${sides}: ${sign}${weightText(size)} (${now === 0 ? "gone" : base === 0 ? "new" : sign + percentText(size, base)})`;
}

/** @param {Box} box */
function figuresOf(box) {
  const isInZoom = box.depth >= view.zoomed.depth;
  const noise = box.isNoise && box.base !== box.total ? ", within sampling noise" : "";
  const whole = isDiff ? changeText(box.base, box.total) + noise : shareText(box.total, isInZoom);
  if (calledWidth(box) === box.width) return whole;
  return `${whole}\nin itself: ${isDiff ? changeText(box.baseSelf, box.self) : shareText(box.self, isInZoom)}`;
}

/** East Asian characters and emoji take two columns. @param {string} text @param {number} columns */
function textWithin(text, columns) {
  let [kept, used] = ["", 0];
  for (const character of text) {
    used += character >= "\u2e80" ? 2 : 1;
    if (used > columns) return `${kept}…`;
    if (used < columns) kept += character;
  }
  return text;
}

/** Where the whole name does not fit, the function says more than its module. @param {string} name @param {number} columns */
function labelOf(name, columns) {
  const keepsModule = name.endsWith("!?") || textWithin(name, columns) === name;
  return textWithin(keepsModule ? name : name.slice(name.indexOf("!") + 1), columns);
}

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function addShape(parent, tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return parent.appendChild(shape);
}

/** @param {Element} parent @param {string} tag @param {string} id @param {string} style */
function addHtml(parent, tag, id, style) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  element.id = id;
  element.style.cssText = style;
  return parent.appendChild(element);
}

/**
 * The callers of a zoom are pale, and during a search so is all that does not match.
 * @param {string} name @param {string} fill @param {number} x @param {number} width @param {number} row
 */
function drawBox(name, fill, x, width, row) {
  const isPale = view.matches ? !fill.startsWith(MATCH_FILL) : row < view.zoomed.depth;
  const group = addShape(graph, "g", isPale ? { "fill-opacity": 0.45 } : {});
  const columns = Math.floor((width - 2 * PADDING) / COLUMN);
  const shape = addShape(group, "rect", { x, y: row * ROW, width, height: ROW - 1, fill });
  if (columns >= MIN_LABEL_COLUMNS) addShape(group, "text", { x: x + PADDING, y: row * ROW + ROW - 6 }).append(labelOf(name, columns));
  return shape;
}

/** @param {Box} box */
const isMatch = (box) => box !== root && Boolean(view.matches?.[box.name]);

/** A match inside a match is counted once. Merged calls may hide more. @param {Box[]} tops */
function weighMatches(tops) {
  const found = { total: 0, base: 0, isExact: true };
  for (let pending = [...tops], box; (box = pending.pop()); ) {
    if (isMatch(box)) {
      found.total += box.total;
      found.base += box.base;
      continue;
    }
    let merged = calledWidth(box);
    for (const child of box.children) {
      merged -= child.width;
      pending.push(child);
    }
    found.isExact &&= merged <= 0;
  }
  return found;
}

function drawGraph() {
  const innerWidth = view.width - 2 * MARGIN;
  const scale = innerWidth / view.zoomed.width;
  /** @param {Box} box @param {number} x @param {number} width */
  const draw = (box, x, width) =>
    view.boxOfShape.set(drawBox(names[box.name], isMatch(box) ? MATCH_FILL : box.colour, x, width, box.depth), box);
  let depth = 0;

  graph.replaceChildren();
  view.boxOfShape.clear();
  for (let caller = view.zoomed.parent; caller; caller = caller.parent) draw(caller, MARGIN, innerWidth);
  for (let pending = [{ box: view.zoomed, x: MARGIN }], next; (next = pending.pop()); ) {
    const box = next.box;
    let x = next.x;
    const end = x + calledWidth(box) * scale;
    const wide = box.children.filter((child) => child.width * scale >= MIN_BOX);

    draw(box, x, box.width * scale);
    depth = Math.max(depth, box.depth);
    for (const child of wide) {
      pending.push({ box: child, x });
      x += child.width * scale;
    }
    if (end - x < MIN_BOX) continue;
    const hidden = view.matches && weighMatches(box.children.slice(wide.length));
    const hasMatch = hidden && hidden.total + hidden.base > 0;
    drawBox("smaller calls", hasMatch ? `${MATCH_FILL}55` : SMALLER_CALLS_FILL, x, end - x, box.depth + 1);
  }
  return depth + 2;
}

function foundText() {
  if (!view.matches) return "Click a box to zoom in.";
  const { total, base, isExact } = weighMatches([view.zoomed]);
  const opening = view.zoomed === root ? "Matched" : "Matched in the zoom";
  if (total + base === 0) return `${opening}: nothing${isExact ? "" : ", unless it was merged"}`;
  const figures = isDiff ? (isExact ? changeText : sidesText)(base, total) : shareText(total, true);
  return `${opening}${isExact ? "" : ", at least"}: ${figures}`;
}

/** A narrow window shrinks the picture, as the words above the boxes are laid out already. */
function redraw() {
  const room = picture.getBoundingClientRect().width || WIDTH;
  const scale = Math.min(room / WIDTH, 1);
  view.width = Math.max(room, WIDTH);
  const height = Math.max(graph.transform.baseVal.getItem(0).matrix.f + drawGraph() * ROW + TIP_ROOM, innerHeight / scale - 1);
  picture.setAttribute("viewBox", `0 0 ${view.width} ${height}`);
  picture.setAttribute("height", String(height * scale));
  found.textContent = foundText();
  reset.style.visibility = view.zoomed === root ? "hidden" : "visible";
}

/** @param {Box} box */
function zoom(box) {
  view.zoomed = box;
  tip.style.display = "none";
  redraw();
}

/** Text in any case, or /a regular expression/. @param {string} query */
function search(query) {
  const source = query.match(/^\/(.+)\/$/)?.[1];
  try {
    const pattern = source ? new RegExp(source) : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    view.matches = query ? names.map((name) => pattern.test(name)) : undefined;
  } catch {
    view.matches = undefined;
  }
  redraw();
  if (query && !view.matches) found.textContent = "That is not a regular expression.";
}

/** @param {MouseEvent} event */
function showTip(event) {
  const box = view.boxOfShape.get(event.target);
  tip.style.display = box ? "block" : "none";
  if (!box) return;

  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM()?.inverse());
  const fitsBelow = () => event.clientY + ROW + tip.getBoundingClientRect().height < innerHeight;
  tipName.textContent = textWithin(names[box.name], MAX_TIP_COLUMNS);
  tipFigures.textContent = figuresOf(box);
  const left = Math.min(x + MARGIN, view.width - MARGIN - tip.offsetWidth);
  tip.style.margin = `${fitsBelow() ? y + ROW : Math.max(y - ROW - tip.offsetHeight, 0)}px 0 0 ${left}px`;
}

/** @param {KeyboardEvent} event */
function takeKey(event) {
  if (event.key === "Escape") {
    input.value = "";
    view.matches = undefined;
    zoom(root);
  } else if (event.target !== input && event.key === (event.ctrlKey || event.metaKey ? "f" : "/")) {
    event.preventDefault();
    input.focus();
    input.select();
  }
}

const CONTROL_STYLE = "font:inherit;padding:3px 8px;border:1px solid #c4c9d4;border-radius:4px;background:#fff;color:inherit";
byId("bar").replaceChildren();
const barRoom = addShape(byId("bar"), "foreignObject", { width: WIDTH - 2 * MARGIN, height: 26 });
const bar = addHtml(barRoom, "div", "controls", "display:flex;gap:8px;align-items:center;padding:1px;white-space:nowrap;color:#14171f");
const input = /** @type {HTMLInputElement} */ (addHtml(bar, "input", "search", `${CONTROL_STYLE};width:280px`));
const found = addHtml(bar, "span", "found", "flex:1;overflow:hidden");
const reset = addHtml(bar, "button", "reset", `${CONTROL_STYLE};cursor:pointer`);
const tipRoom = addShape(picture, "foreignObject", { width: "100%", height: "100%", "pointer-events": "none" });
const tip = addHtml(tipRoom, "div", "tip", `${CONTROL_STYLE};display:none;width:max-content;max-width:700px;color:#14171f;` +
  "line-height:16px;white-space:pre-wrap;overflow-wrap:anywhere;box-shadow:0 2px 8px #0003");
const tipName = addHtml(tip, "div", "tip-name", "font-weight:bold");
const tipFigures = addHtml(tip, "div", "tip-figures", "");

input.placeholder = "Search: text, or /regular expression/";
input.oninput = () => search(input.value);
reset.textContent = "Reset zoom";
reset.onclick = () => zoom(root);
graph.style.cursor = "pointer";
graph.addEventListener("click", (event) => zoom(view.boxOfShape.get(event.target) ?? view.zoomed));
picture.onmousemove = showTip;
picture.style.display = "block";
picture.setAttribute("width", "100%");
picture.setAttribute("preserveAspectRatio", "xMinYMin");
addEventListener("keydown", takeKey);
addEventListener("resize", redraw);
redraw();
