// How a series looks. Its colour follows from its name alone, so one that resembles a bigger one gets stripes too.
import { colourOf } from "../colours";
import type { Series } from "./timeline";

const STRIPE = "rgb(0 0 0 / 35%)";
const STRIPES_APART_PX = 5;
/** In Oklab, where about 0.02 can just be seen. */
const MIN_DISTANCE = 0.06;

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
  return Math.hypot(x.lightness - y.lightness, x.a - y.a, x.b - y.b);
}

function isStriped(series: Series, all: Series[]): boolean {
  return all.slice(0, all.indexOf(series)).some((bigger) => distance(series, bigger) < MIN_DISTANCE);
}

export function fillOf(series: Series, all: Series[], canvas: CanvasRenderingContext2D): string | CanvasPattern {
  const colour = colourOfSeries(series);
  const tile = isStriped(series, all) && document.createElement("canvas").getContext("2d");
  if (!tile) return colour;
  const size = (tile.canvas.width = tile.canvas.height = Math.round(STRIPES_APART_PX * devicePixelRatio));
  tile.fillStyle = colour;
  tile.fillRect(0, 0, size, size);
  tile.fillStyle = STRIPE;
  tile.fillRect(0, 0, size, size / 3);
  const pattern = canvas.createPattern(tile.canvas, "repeat");
  pattern?.setTransform(new DOMMatrix().rotate(45));
  return pattern ?? colour;
}

export function Swatch({ series, all }: { series: Series; all: Series[] }) {
  const stripes = `repeating-linear-gradient(45deg, ${STRIPE} 0 1.5px, transparent 1.5px 4px)`;
  const style = { backgroundColor: colourOfSeries(series), backgroundImage: isStriped(series, all) ? stripes : "none" };
  return <i class="chart-swatch" style={style} />;
}
