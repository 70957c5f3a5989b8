// How a series looks. Its colour follows from its name alone, so one that resembles a bigger one gets stripes too.
import { colourOf } from "../colours";
import type { Series } from "./timeline";

const STRIPE = "rgb(0 0 0 / 28%)";
const STRIPES_APART_PX = 5;
/** In Oklab, where about 0.02 can just be seen. */
const MIN_DISTANCE = 0.08;
/** Many people cannot tell red from green, so that axis counts for little. */
const RED_GREEN_WEIGHT = 0.1;
/** In degrees. The first is no stripes. */
const SLANTS = [undefined, 45, 135, 0];

function colourOfSeries({ name, kind }: Series): string {
  return kind === "estimate" ? "oklch(0.72 0.015 260 / 0.35)" : colourOf(name);
}

function oklabOf(series: Series) {
  const [lightness = 0, chroma = 0, degrees = 0] =
    colourOfSeries(series)
      .match(/[\d.]+/g)
      ?.map(Number) ?? [];
  const hue = (degrees * Math.PI) / 180;
  return { lightness, a: chroma * Math.cos(hue), b: chroma * Math.sin(hue) };
}

function distance(one: Series, other: Series): number {
  const [x, y] = [oklabOf(one), oklabOf(other)];
  return Math.hypot(x.lightness - y.lightness, RED_GREEN_WEIGHT * (x.a - y.a), x.b - y.b);
}

/** The first that no bigger series of a like colour has. */
function slantOf(series: Series, all: Series[]): number | undefined {
  const alike = all.slice(0, all.indexOf(series)).filter((bigger) => distance(series, bigger) < MIN_DISTANCE);
  const taken = alike.map((bigger) => slantOf(bigger, all));
  return SLANTS.find((slant) => !taken.includes(slant));
}

export function fillOf(series: Series, all: Series[], canvas: CanvasRenderingContext2D): string | CanvasPattern {
  const colour = colourOfSeries(series);
  const slant = slantOf(series, all);
  const tile = slant !== undefined && document.createElement("canvas").getContext("2d");
  if (!tile) return colour;
  const size = (tile.canvas.width = tile.canvas.height = Math.round(STRIPES_APART_PX * devicePixelRatio));
  tile.fillStyle = colour;
  tile.fillRect(0, 0, size, size);
  tile.fillStyle = STRIPE;
  tile.fillRect(0, 0, size, size / 3);
  const pattern = canvas.createPattern(tile.canvas, "repeat");
  pattern?.setTransform(new DOMMatrix().rotate(slant));
  return pattern ?? colour;
}

export function Swatch({ series, all }: { series: Series; all: Series[] }) {
  const slant = slantOf(series, all);
  const stripes = `repeating-linear-gradient(${slant ?? 0}deg, ${STRIPE} 0 1.5px, transparent 1.5px 4px)`;
  const style = { backgroundColor: colourOfSeries(series), backgroundImage: slant === undefined ? "none" : stripes };
  return <i class="chart-swatch" style={style} />;
}
