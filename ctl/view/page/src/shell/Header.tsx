import { useEffect } from "preact/hooks";
import { formatWindow, visible } from "../format";
import { usePage } from "../page";
import { DownloadMenu, SpeedscopeLink } from "./DownloadMenu";
import { FilterBar } from "./FilterBar";
import { HelpMenu } from "./HelpMenu";
import { PinMenu } from "./PinMenu";
import { Recording } from "./Recording";
import type { Contact } from "./useStatus";
import { ValuePicker } from "./ValuePicker";
import { isExact } from "./window";
import { WindowPicker } from "./WindowPicker";
import "./header.css";

export function Header({ contact }: { contact: Contact }) {
  const { about, state, zone, update } = usePage();
  const { since, until } = state.selection;
  const name = visible(about.name);
  const hasDaemon = about.kind === "daemon";

  const toggleCompare = () =>
    update(state.compare ? { compare: false, base: undefined, baseAgo: "none" } : { compare: true, tab: "changes" });

  // With the window in it, the browser's history tells its entries apart.
  useEffect(() => {
    const isFixed = since && until && isExact(since, hasDaemon) && isExact(until, hasDaemon);
    document.title = [name, isFixed && formatWindow({ since, until }, zone), "nettraced"].filter(Boolean).join(" · ");
  }, [name, since, until, zone, hasDaemon]);

  return (
    <header>
      <div class="header-row">
        <h1 title={visible(about.inputs.join(", ")) || undefined}>{name}</h1>
        {hasDaemon && <Recording contact={contact} />}
        <div class="header-actions">
          <button
            aria-pressed={state.compare}
            title="Compare the selection with another window"
            onClick={toggleCompare}
          >
            Compare
          </button>
          {hasDaemon && <PinMenu />}
          <DownloadMenu />
          <SpeedscopeLink />
          <HelpMenu />
        </div>
      </div>
      <div class="header-row" role="group" aria-label="Selection">
        <WindowPicker />
        <ValuePicker />
        <FilterBar />
      </div>
    </header>
  );
}
