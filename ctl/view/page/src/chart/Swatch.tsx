import { colourOf } from "../colours";
import type { Series } from "./timeline";

/** What was not measured is faint. */
export function colourOfSeries({ name, kind }: Series): string {
  return kind === "estimate" ? "hsla(220, 8%, 62%, 0.35)" : colourOf(name);
}

export function Swatch({ series }: { series: Series }) {
  return <i class="chart-swatch" style={{ background: colourOfSeries(series) }} />;
}
