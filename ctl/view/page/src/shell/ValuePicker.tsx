import { type Offer, useQuery, useSummary } from "../api";
import { measureName, visible } from "../format";
import { usePage } from "../page";
import { Menu } from "./Menu";
import { sentence } from "./Problem";

const MEANINGS: Record<string, string> = { cpu: "running", blocked: "waiting", wall: "running or waiting" };

function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function Kinds({ close }: { close: () => void }) {
  const { about, args, state, select } = usePage();
  const { result, error } = useQuery<Offer>("report", { ...args, time: undefined, event: undefined, limit: 1 });
  const { time, event } = state.selection;
  // A long window is slow to tell, and an empty one never does.
  const times = result?.choices.times ?? (about.kind === "daemon" ? Object.keys(MEANINGS) : []);
  const choose = (kind: { time?: string; event?: string }) => () => {
    select({ time: kind.time, event: kind.event });
    close();
  };
  const usual = result ? (result.time ?? undefined) : "cpu";

  return (
    <div class="options value-panel" aria-busy={!result && !error}>
      {result && !times.includes(usual ?? "") && (
        <button aria-pressed={!time && !event} onClick={choose({})}>
          {capital(measureName(result))}
        </button>
      )}
      {times.map((one) => (
        <button
          key={one}
          aria-pressed={!event && one === (time ?? usual)}
          onClick={choose({ time: one === usual ? undefined : one })}
        >
          {capital(measureName({ unit: "nanoseconds", time: one }))} <span class="muted">{MEANINGS[one]}</span>
        </button>
      ))}
      {result?.choices.events.map((one) => (
        <button key={one} aria-pressed={one === event} onClick={choose({ event: one })}>
          {visible(one)} <span class="muted">event</span>
        </button>
      ))}
      {!result && <p class="muted">{error ? sentence(error.message) : "Reading the samples…"}</p>}
      {result && about.kind === "daemon" && !times.includes("blocked") && (
        <p class="muted">
          This window has no blocked time. <code>tracectl start --off-cpu</code> records it.
        </p>
      )}
    </div>
  );
}

/** Chooses what the figures are of. */
export function ValuePicker() {
  const { about, args, state } = usePage();
  const { summary, current } = useSummary(args);
  const { time = about.kind === "daemon" ? "cpu" : undefined, event } = state.selection;
  const measure = time ? { unit: "nanoseconds", time } : current || summary?.time === "cpu" ? summary : undefined;
  const label = event === undefined ? capital(measure ? measureName(measure) : "value") : visible(event);
  return (
    <Menu name="Kind of value" buttonName={`Kind of value: ${label}`} class="opens" label={label}>
      {(close) => <Kinds close={close} />}
    </Menu>
  );
}
