import { useState } from "preact/hooks";
import { useSummary } from "../api";
import { formatDuration, formatTime, formatWindow, hasDate, lengthNs, timeParts } from "../format";
import { usePage } from "../page";
import type { TimeWindow, ViewState } from "../selection";
import { useSignal } from "../signal";
import { hasNoTimes } from "../summary";
import { Menu } from "./Menu";
import { typedTime, zoneName } from "./zones";

const SPANS = {
  "1min": "minute",
  "5min": "5 minutes",
  "15min": "15 minutes",
  "1h": "hour",
  "6h": "6 hours",
  "1d": "day",
  "7d": "7 days",
};

function Times({ shown, close }: { shown: TimeWindow | undefined; close: () => void }) {
  const { about, state, zone, select } = usePage();
  const [typed, setTyped] = useState<Partial<TimeWindow>>({});
  const textOf = (end: keyof TimeWindow) =>
    typed[end] ?? (shown ? formatTime(shown[end], zone) : (state.selection[end] ?? ""));
  // To tracectl a time of day is today's, which a file seldom holds.
  const timeOf = (end: keyof TimeWindow) => {
    const lacksDate = about.kind === "files" && shown && /^\s*\d\d?:/.test(textOf(end));
    return typedTime(lacksDate ? `${timeParts(shown[end], zone).date} ${textOf(end).trim()}` : textOf(end), zone);
  };
  const submit = (event: Event) => {
    event.preventDefault();
    select({ since: timeOf("since"), until: timeOf("until"), last: undefined });
    close();
  };

  return (
    <form class="fields" onSubmit={submit}>
      {(["since", "until"] as const).map((end) => (
        <label key={end}>
          {end === "since" ? "From" : "To"}
          <input
            value={textOf(end)}
            spellcheck={false}
            data-first={end === "since" || undefined}
            onInput={({ currentTarget }) => setTyped({ ...typed, [end]: currentTarget.value })}
          />
        </label>
      ))}
      <p class="muted">
        Any time that tracectl takes: <code>03:10</code>, <code>yesterday 23:00</code>, <code>-5min</code>, or{" "}
        <code>+30s</code> from the start.
      </p>
      <button class="primary">Show this window</button>
    </form>
  );
}

function Zones() {
  const { about, state, update } = usePage();
  return (
    <label class="fields">
      Show times in
      <select
        value={state.zone}
        onChange={({ currentTarget }) => update({ zone: currentTarget.value as ViewState["zone"] })}
      >
        <option value="local">this browser's zone ({zoneName("local", about)})</option>
        <option value="host">the host's zone ({zoneName("host", about)})</option>
        <option value="utc">UTC</option>
      </select>
    </label>
  );
}

export function WindowPicker() {
  const { about, state, args, window, zone, select, setWindow } = usePage();
  const { summary, current } = useSummary(args);
  if (useSignal(hasNoTimes)) return null;

  const { since, until, last, pin } = state.selection;
  const told = current && summary?.since && summary.until ? { since: summary.since, until: summary.until } : undefined;
  const shown = window ?? told;
  const isOpen = since === undefined && until === undefined;
  const isAll = isOpen && last === undefined && pin === undefined;
  const everything = about.kind === "daemon" ? "All history" : "Everything";
  const spanName = Object.entries(SPANS).find(([span]) => span === last)?.[1] ?? last;
  const name = isAll ? everything : isOpen && last ? `Last ${spanName}` : shown && formatDuration(lengthNs(shown));
  const label = (
    <>
      <b>{name ?? "Window"}</b>
      {shown && <span class="figure"> {formatWindow(shown, zone)}</span>}
    </>
  );

  return (
    <Menu name="Window" id="window" class="opens" label={label}>
      {(close) => (
        <div class="window-panel">
          <div class="options" role="group" aria-label="Quick windows" onClick={close}>
            {Object.entries(SPANS).map(([span, text]) => (
              <button
                key={span}
                aria-pressed={isOpen && last === span}
                onClick={() => select({ since: undefined, until: undefined, last: span, pin: undefined })}
              >
                Last {text}
              </button>
            ))}
            <button aria-pressed={isAll} onClick={() => setWindow(undefined)}>
              {everything}
            </button>
          </div>
          <div>
            <Times shown={shown} close={close} />
            {(!shown || hasDate(shown.since)) && <Zones />}
          </div>
        </div>
      )}
    </Menu>
  );
}
