import { useMemo } from "preact/hooks";
import { type About, type Status, useQuery } from "../api";
import { Chart } from "../chart/Chart";
import { baseOf } from "../compare/base";
import { ChangesTab } from "../compare/ChangesTab";
import { CompareBar } from "../compare/CompareBar";
import { Flame } from "../flame/Flame";
import { type Page, PageContext } from "../page";
import { selectionFrom, toQuery } from "../selection";
import { CallersTab } from "../tables/CallersTab";
import { FunctionsTab } from "../tables/FunctionsTab";
import { LinesTab } from "../tables/LinesTab";
import { Problem } from "./Problem";
import { useAddress } from "./useAddress";
import "./layout.css";

const TABS = { flame: Flame, functions: FunctionsTab, calls: CallersTab, lines: LinesTab, changes: ChangesTab };

export function App() {
  const { result, error, retry } = useQuery<About>("about", {});
  return result ? <Viewer about={result} /> : error ? <Problem error={error} retry={retry} /> : null;
}

function Viewer({ about }: { about: About }) {
  const first = useMemo(() => selectionFrom(toQuery(about.selection)), [about]);
  const [state, change] = useAddress(first);
  const status = useQuery<Status>("status", about.kind === "daemon" ? {} : null).result;
  const { since, until } = state.selection;
  const select: Page["select"] = (part) => change(({ selection }) => ({ selection: { ...selection, ...part } }));
  const page: Page = {
    about,
    status,
    state,
    args: state.selection,
    window: since && until ? { since, until } : undefined,
    ...baseOf(state, since && until ? { since, until } : undefined, about),
    zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    update: (part, how) => change(() => part, how),
    select,
    setWindow: (window) => select({ since: window?.since, until: window?.until, last: undefined }),
    addFilter: (flag, value) => select({ [flag]: [...new Set([...state.selection[flag], value])] }),
    removeFilter: (flag, value) => select({ [flag]: state.selection[flag].filter((one) => one !== value) }),
  };
  const Tab = TABS[state.tab];
  return (
    <PageContext.Provider value={page}>
      <header>
        {about.name} <button onClick={() => page.update({ compare: !state.compare })}>Compare</button>
        {(Object.keys(TABS) as (keyof typeof TABS)[]).map((tab) => (
          <button key={tab} onClick={() => page.update({ tab })}>
            {tab}
          </button>
        ))}
      </header>
      <div class="chart-place">
        <Chart />
      </div>
      {page.baseArgs && <CompareBar />}
      <main class="tab-place">
        <Tab />
      </main>
    </PageContext.Provider>
  );
}
