import { useMemo } from "preact/hooks";
import { type About, useQuery } from "../api";
import { Chart } from "../chart/Chart";
import { baseOf } from "../compare/base";
import { CompareBar } from "../compare/CompareBar";
import { type Page, PageContext } from "../page";
import { forStacks, type Given, type Selection, selectionFrom, toQuery } from "../selection";
import { Banner } from "./Banner";
import { Contained } from "./Contained";
import { Header } from "./Header";
import { Problem } from "./Problem";
import { Tabs } from "./Tabs";
import { Unready } from "./Unready";
import { useAddress } from "./useAddress";
import { useStatus } from "./useStatus";
import { useWindow } from "./useWindow";
import { Warnings } from "./Warnings";
import { LIVE_SPAN } from "./window";
import { zoneName } from "./zones";
import "./layout.css";

const NO_WINDOW = { since: undefined, until: undefined, pin: undefined };

function givenTo(about: About): Given {
  const selection = selectionFrom(toQuery(about.selection));
  const hasStart = (selection.since ?? selection.last ?? selection.pin) !== undefined;
  return {
    selection: about.kind === "daemon" && !hasStart ? { ...selection, last: LIVE_SPAN } : selection,
    compare: about.baseInputs.length > 0,
  };
}

function Viewer({ about }: { about: About }) {
  const given = useMemo(() => givenTo(about), [about]);
  const [state, change] = useAddress(given);
  const select = (part: Partial<Selection>, how?: "replace") =>
    change(({ selection }) => ({ selection: { ...selection, ...part } }), how);
  const hasDaemon = about.kind === "daemon";
  const contact = useStatus(hasDaemon);
  const exact = useWindow(state.selection, hasDaemon, contact.status, (times) => select(times, "replace"));
  const zone = useMemo(() => zoneName(state.zone, about), [state.zone, about]);

  const page: Page = {
    about,
    status: contact.status,
    state,
    args: forStacks(exact?.args ?? state.selection),
    window: exact?.window,
    ...baseOf(state, exact?.window, about),
    zone,
    update: (part, how) => change(() => part, how),
    select,
    setWindow: (window) =>
      select({ last: undefined, ...(window ? { since: window.since, until: window.until } : NO_WINDOW) }),
    addFilter: (flag, value) =>
      change(({ selection }) => ({ selection: { ...selection, [flag]: [...new Set([...selection[flag], value])] } })),
    removeFilter: (flag, value) =>
      change(({ selection }) => ({
        selection: { ...selection, [flag]: selection[flag].filter((one) => one !== value) },
      })),
  };

  return (
    <PageContext.Provider value={page}>
      <Header contact={contact} />
      {exact ? (
        <main>
          <Banner contact={contact} />
          <div class="chart-place">
            <Contained>
              <Chart />
            </Contained>
          </div>
          {page.baseArgs && <CompareBar />}
          <Tabs />
          <Warnings />
        </main>
      ) : (
        <Unready contact={contact} />
      )}
    </PageContext.Provider>
  );
}

export function App() {
  const { result, error, retry } = useQuery<About>("about", {});
  if (error) return <Problem error={error} retry={retry} />;
  return result ? (
    <Viewer about={result} />
  ) : (
    <p class="notice waiting" aria-busy="true">
      Asking tracectl view…
    </p>
  );
}
