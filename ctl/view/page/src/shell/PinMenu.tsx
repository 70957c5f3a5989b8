import { useState } from "preact/hooks";
import { addressOf, ask, outdated, type Reply, useQuery } from "../api";
import { formatWindow, timeParts, visible } from "../format";
import { usePage } from "../page";
import { type TimeWindow, USUAL_KIND } from "../selection";
import { Command } from "./Command";
import { NO_FILTERS } from "./filters";
import { Menu } from "./Menu";
import { sentence } from "./Problem";

interface Pin extends TimeWindow {
  name: string;
}

function PinForm({ window }: { window: TimeWindow }) {
  const { args, zone } = usePage();
  const { date, clock } = timeParts(window.since, zone);
  const [name, setName] = useState(`incident-${date}-${clock.slice(0, 8).replaceAll(":", "")}`);
  const [reply, setReply] = useState<Reply<{ pin: Pin }> | "waiting">();
  const submit = async () => {
    setReply("waiting");
    // A pin keeps every kind of value and every frame.
    const kept = { ...args, ...USUAL_KIND, fold: undefined, native: undefined };
    setReply(await ask<{ pin: Pin }>(addressOf("pin", { ...kept, name }), { method: "POST" }));
    for (const route of ["pins", "timeline"]) outdated.set(route);
  };
  const answer = reply === "waiting" ? undefined : reply;

  return (
    <form
      class="fields"
      aria-busy={reply === "waiting"}
      onSubmit={(event) => {
        event.preventDefault();
        if (reply !== "waiting") void submit();
      }}
    >
      <p>
        A pin keeps <b class="figure">{formatWindow(window, zone)}</b> when older history is removed, and remembers the
        filters.
      </p>
      <div class="row">
        <input
          aria-label="Name of the pin"
          required
          spellcheck={false}
          data-first
          value={name}
          onFocus={({ currentTarget }) => currentTarget.select()}
          onInput={({ currentTarget }) => setName(currentTarget.value)}
        />
        <button class="primary">Pin this window</button>
      </div>
      {answer?.error && (
        <p class="danger" role="alert">
          {sentence(answer.error.message)}
        </p>
      )}
      {answer?.result && (
        <p class="good" role="status">
          Pinned as {answer.result.pin.name}. {answer.warnings.join(" ")}
        </p>
      )}
      {answer && <Command command={answer.command} />}
    </form>
  );
}

function Pins({ close }: { close: () => void }) {
  const { window, zone, state, select } = usePage();
  const { result, error } = useQuery<{ pins: Pin[] }>("pins", {});
  const open = (pin: string) => {
    select({ ...NO_FILTERS, since: undefined, until: undefined, last: undefined, pin });
    close();
  };

  return (
    <div class="pin-panel">
      {window && state.selection.pin === undefined && <PinForm window={window} />}
      <h2>Pins</h2>
      <div class="options" role="group" aria-label="Pins">
        {result?.pins.toReversed().map((pin) => (
          <button key={pin.name} aria-pressed={pin.name === state.selection.pin} onClick={() => open(pin.name)}>
            {visible(pin.name)} <span class="muted figure">{formatWindow(pin, zone)}</span>
          </button>
        ))}
        {!result?.pins.length && (
          <p class="muted">{error ? sentence(error.message) : result ? "There are none yet." : "Asking the daemon…"}</p>
        )}
      </div>
    </div>
  );
}

export function PinMenu() {
  return (
    <Menu name="Pin" label="Pin">
      {(close) => <Pins close={close} />}
    </Menu>
  );
}
