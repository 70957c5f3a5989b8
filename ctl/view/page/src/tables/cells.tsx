import type { Measure } from "../api";
import { formatShare } from "../format";
import { formatWeight } from "./report";

interface Props {
  value: number;
  whole: number;
}

export function ShareCell({ value, whole }: Props) {
  return (
    <td
      class={value > 0 ? "figure share" : "figure muted"}
      data-value={value}
      style={{ "--part": value / (whole || 1) }}
    >
      {formatShare(value, whole)}
    </td>
  );
}

/** Two cells, as in the text. */
export function WeightCells({ value, whole, measure }: Props & { measure: Measure }) {
  return (
    <>
      <ShareCell value={value} whole={whole} />
      <td class="figure muted weight" data-value={value}>
        {value > 0 ? formatWeight(value, measure) : "-"}
      </td>
    </>
  );
}
