import type { FunctionComponent } from "preact";
import { useRef } from "preact/hooks";
import { useSummary } from "../api";
import { ChangesTab } from "../compare/ChangesTab";
import { Flame } from "../flame/Flame";
import { formatCount, formatValue, isScaled, measureName } from "../format";
import { usePage } from "../page";
import type { Tab } from "../selection";
import { CallersTab } from "../tables/CallersTab";
import { FunctionsTab } from "../tables/FunctionsTab";
import { LinesTab } from "../tables/LinesTab";
import { Contained } from "./Contained";
import { Costly } from "./Costly";
import { useKeys } from "./useKeys";

interface Row {
  tab: Tab;
  label: string;
  Part: FunctionComponent;
}

const FLAME: Row = { tab: "flame", label: "Flame graph", Part: Flame };
const TABS: Row[] = [
  FLAME,
  { tab: "functions", label: "Top functions", Part: FunctionsTab },
  { tab: "calls", label: "Callers and callees", Part: CallersTab },
  { tab: "lines", label: "Lines", Part: LinesTab },
  { tab: "changes", label: "Changes", Part: ChangesTab },
];

function Totals() {
  const { summary, current } = useSummary(usePage().args);
  if (!summary || !current || summary.level) return <span class="totals" />;
  const { total, samples, unit } = summary;
  return (
    <span class="totals figure" role="group" aria-label="Totals">
      <b data-value={total}>{formatValue(total, unit)}</b>
      {isScaled(unit) && measureName(summary) !== unit && ` of ${measureName(summary)}`}
      {unit !== "samples" && (
        <>
          {" "}
          in <span data-value={samples}>{formatCount(samples)}</span> {samples === 1 ? "sample" : "samples"}
        </>
      )}
    </span>
  );
}

function Search() {
  const { state, update } = usePage();
  const field = useRef<HTMLInputElement>(null);
  useKeys((key) => {
    if (key !== "/") return false;
    field.current?.focus();
    field.current?.select();
    return true;
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    if (state.search) update({ search: "" }, "replace");
    else document.querySelector<HTMLElement>('[role="tab"][aria-selected="true"]')?.focus();
  };

  return (
    <input
      ref={field}
      type="search"
      aria-label="Search functions"
      aria-keyshortcuts="/"
      placeholder="Search functions  ( / )"
      spellcheck={false}
      value={state.search}
      onInput={({ currentTarget }) => update({ search: currentTarget.value }, "replace")}
      onKeyDown={onKeyDown}
    />
  );
}

export function Tabs() {
  const { state, baseArgs, update } = usePage();
  const rows = TABS.filter(({ tab }) => tab !== "changes" || baseArgs);
  const shown = rows.find(({ tab }) => tab === state.tab) ?? FLAME;
  const goTo = (row: Row | undefined) => {
    if (!row) return false;
    update({ tab: row.tab });
    document.getElementById(`tab-${row.tab}`)?.focus();
    return true;
  };
  useKeys((key) => goTo(rows[Number(key) - 1]));
  const onKeyDown = (event: KeyboardEvent) => {
    const index = rows.indexOf(shown);
    const next = { ArrowLeft: index - 1, ArrowRight: (index + 1) % rows.length, Home: 0, End: -1 }[event.key];
    if (next !== undefined && !event.altKey && !event.metaKey && goTo(rows.at(next))) event.preventDefault();
  };

  return (
    <>
      <div class="tab-bar">
        <div role="tablist" aria-label="Views of the selection" onKeyDown={onKeyDown}>
          {rows.map((row) => (
            <button
              key={row.tab}
              id={`tab-${row.tab}`}
              role="tab"
              aria-selected={row === shown}
              tabIndex={row === shown ? 0 : -1}
              onClick={() => goTo(row)}
            >
              {row.label}
            </button>
          ))}
        </div>
        <Totals />
        <Search />
      </div>
      <div class="tab-place" role="tabpanel" aria-labelledby={`tab-${shown.tab}`}>
        <Costly>
          <Contained key={shown.tab}>
            <shown.Part />
          </Contained>
        </Costly>
      </div>
    </>
  );
}
