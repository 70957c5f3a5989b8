// The table of `tracectl diff`.
import { useQuery } from "../api";
import { formatCount, formatRate, visible } from "../format";
import { usePage } from "../page";
import { Pane } from "../Pane";
import { FunctionName } from "../tables/FunctionName";
import { describeWeight, describeWindow, type Totals } from "../tables/report";
import { RowTable } from "../tables/RowTable";
import { nameOf, useFound } from "../tables/search";
import "./compare.css";

interface Diff {
  base: Totals;
  current: Totals;
  perSecond: boolean;
  knowsNoise: boolean;
  inclusive: boolean;
  /** The biggest change comes first, whatever its sign. */
  functions: { name: string; change: number; base: number; now: number }[];
  changed: number;
  withinNoise: number;
}

function Side({ title, totals }: { title: string; totals: Totals }) {
  const { zone } = usePage();
  return (
    <>
      <dt>{title}</dt>
      <dd data-value={totals.total} data-samples={totals.samples}>
        {describeWeight(totals)}
      </dd>
      <dd class="muted">{describeWindow(totals, zone)}</dd>
    </>
  );
}

function describeRates({ current, perSecond, knowsNoise, changed, withinNoise }: Diff): string {
  const unit = current.unit === "nanoseconds" ? "milliseconds" : visible(current.unit);
  const hasWaits = current.time === "blocked" || current.time === "wall";
  const uneven = hasWaits ? "waits" : current.weight && "a field's values";
  const noise = knowsNoise
    ? `; within sampling noise, and left out: ${formatCount(withinNoise)}`
    : `, with sampling noise, as ${uneven ? `${uneven} are too uneven to tell it` : "the inputs do not count their samples"}`;
  return `In ${unit} ${perSecond ? "a second" : "in all, as an input has no times"}. Changed: ${formatCount(changed)}${noise}.`;
}

function ChangeTable({ diff }: { diff: Diff }) {
  const { state, update } = usePage();
  const rows = useFound(diff.functions, nameOf);
  const biggest = Math.abs(diff.functions[0]?.change ?? 0) || 1;
  const rate = (value: number) => formatRate(value, diff.current.unit);
  const unit = `${diff.current.unit === "nanoseconds" ? "ms" : visible(diff.current.unit)}${diff.perSecond ? "/s" : ""}`;
  const subject = diff.changed > 0 ? `No function with “${visible(state.search)}” in its name` : "No function";

  return (
    <RowTable
      key={`${state.sort} ${state.search}`}
      label="Changed functions"
      columns={[
        { title: `Change, ${unit}`, cells: 1, isSorted: true },
        { title: "Base", cells: 1 },
        { title: "Now", cells: 1 },
        { title: "Function" },
      ]}
      rows={rows}
      nameOf={nameOf}
      open={(chosen) => update({ chosen, tab: "calls" })}
      takesFocus
      empty={`${subject} changed${diff.knowsNoise ? " by more than sampling noise. A longer window or base shows smaller changes" : ""}.`}
    >
      {({ name, change, base, now }) => (
        <>
          <td
            class={`figure share ${change < 0 ? "shrunk" : "grown"}`}
            data-value={change}
            style={{ "--part": Math.abs(change) / biggest }}
          >
            {`${change < 0 ? "-" : "+"}${rate(Math.abs(change))}`}
          </td>
          <td class="figure" data-value={base}>
            {rate(base)}
          </td>
          <td class="figure" data-value={now}>
            {rate(now)}
          </td>
          <td>
            <FunctionName name={name} room={130} />
          </td>
        </>
      )}
    </RowTable>
  );
}

export function ChangesTab() {
  const { args, baseArgs, state, update } = usePage();
  const inclusive = state.sort === "total";
  const query = useQuery<Diff>("diff", baseArgs && { ...args, ...baseArgs, limit: 0, inclusive });

  return (
    <Pane label="Changes" query={query}>
      {(diff) => (
        <>
          <div class="table-heading">
            <dl class="sides">
              <Side title="Base" totals={diff.base} />
              <Side title="Now" totals={diff.current} />
            </dl>
            {/* Blocked time and most events are always compared inclusively. */}
            <span
              class="aside"
              hidden={diff.current.time === "blocked" || (diff.inclusive && !inclusive && query.state === "ready")}
            >
              <span class="segments" role="group" aria-label="What is compared">
                <button
                  title="In each function itself"
                  aria-pressed={!inclusive}
                  onClick={() => update({ sort: "self" })}
                >
                  Exclusive
                </button>
                <button
                  title="In each function and all that it calls, which finds the caller to blame"
                  aria-pressed={inclusive}
                  onClick={() => update({ sort: "total" })}
                >
                  Inclusive
                </button>
              </span>
            </span>
          </div>
          <ChangeTable diff={diff} />
          <p class="table-note">{describeRates(diff)}</p>
        </>
      )}
    </Pane>
  );
}
