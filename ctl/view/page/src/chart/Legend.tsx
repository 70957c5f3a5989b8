// The series with their totals. Pressing one narrows the selection to it, and pressing it again undoes that.
import { formatShare, formatValue, visible } from "../format";
import { usePage } from "../page";
import { Swatch } from "./Swatch";
import type { Series, Timeline } from "./timeline";

interface Props {
  timeline: Timeline;
  onPoint: (series: Series | undefined) => void;
}

export function Legend({ timeline, onPoint }: Props) {
  const { state, addFilter, removeFilter } = usePage();
  return (
    <ul class="chart-side chart-legend figure" aria-label="Legend" onPointerLeave={() => onPoint(undefined)}>
      {timeline.series.map((series) => {
        const { select, total, kind } = series;
        const value = series.highest ?? total;
        const name = visible(series.name);
        const isChosen = select !== null && state.selection[select.flag].includes(select.value);
        const cells = (
          <>
            <Swatch series={series} all={timeline.series} />
            <span class="chart-name">{name}</span>
            <span class="muted" data-value={value}>
              {timeline.level && "at most "}
              {formatValue(value, timeline.unit)}
            </span>
            {!timeline.level && (
              <span class="chart-share">{kind !== "estimate" && formatShare(total, timeline.total)}</span>
            )}
          </>
        );
        return (
          <li key={`${kind} ${name}`} data-name={series.name} onPointerEnter={() => onPoint(series)}>
            {select ? (
              <button
                class="quiet"
                aria-pressed={isChosen}
                title={isChosen ? `Show more than ${name} again` : `Show only ${name}`}
                onClick={() => (isChosen ? removeFilter : addFilter)(select.flag, select.value)}
              >
                {cells}
              </button>
            ) : (
              <div>{cells}</div>
            )}
          </li>
        );
      })}
    </ul>
  );
}
