import { type Offer, useQuery, useSummary } from "../api";
import { measureName, visible } from "../format";
import { usePage } from "../page";
import { hasKind, type Kind, USUAL_KIND } from "../selection";
import { Menu } from "./Menu";
import { sentence } from "./Problem";

const TIMES: Record<string, string> = { cpu: "running", blocked: "waiting", wall: "running or waiting" };
const MEMORIES: Record<string, { name: string; meaning: string }> = {
  resident: { name: "Resident memory", meaning: "and what made it grow" },
  growth: { name: "Memory growth", meaning: "first touched" },
  allocated: { name: "Allocated memory", meaning: "freed or not" },
  live: { name: "Live memory", meaning: "not freed by the end" },
};
const UNITS: Record<string, string> = { nanoseconds: "time", bytes: "bytes" };

function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** What the selection holds. `usual` is undefined if only the chosen kind has samples. */
function useOffer() {
  const { args, state } = usePage();
  const usual = useQuery<Offer>("report", { ...args, ...USUAL_KIND, limit: 1 });
  const asksAgain = usual.error !== undefined && hasKind(state.selection);
  const chosen = useQuery<Offer>("report", asksAgain ? { ...args, limit: 1 } : null);
  const { result, error } = asksAgain ? chosen : usual;
  return { choices: result?.choices, usual: usual.result, error };
}

function Kinds({ close }: { close: () => void }) {
  const { about, state, select } = usePage();
  const { choices, usual, error } = useOffer();
  const { time, memory, event } = state.selection;
  const isDaemon = about.kind === "daemon";
  // A long window is slow to tell, and an empty one never does.
  const times = choices?.times ?? (isDaemon ? Object.keys(TIMES) : []);
  const memories = choices?.memories ?? (isDaemon || error ? Object.keys(MEMORIES) : []);
  const events = choices?.events.filter((one) => !memories.includes(one)) ?? [];
  const usualTime = usual ? (usual.time ?? undefined) : "cpu";
  const option = (kind: Kind, isChosen: boolean, name: string, meaning?: string) => (
    <button
      key={JSON.stringify(kind)}
      aria-pressed={isChosen}
      onClick={() => {
        select({ ...USUAL_KIND, ...kind });
        close();
      }}
    >
      <span>{name}</span> {meaning && <span class="muted">{meaning}</span>}
    </button>
  );

  return (
    <div class="options value-panel" aria-busy={!choices && !error}>
      {usual && !times.includes(usualTime ?? "") && option({}, !hasKind(state.selection), capital(measureName(usual)))}
      {times.map((one) =>
        option(
          { time: one === usualTime ? undefined : one },
          !event && !memory && one === (time ?? usualTime),
          capital(measureName({ unit: "nanoseconds", time: one })),
          TIMES[one],
        ),
      )}
      {memories.length > 0 && <hr />}
      {Object.entries(MEMORIES).map(
        ([one, { name, meaning }]) => memories.includes(one) && option({ memory: one }, one === memory, name, meaning),
      )}
      {events.length > 0 && <hr />}
      {events.map((one) => option({ event: one }, one === event, visible(one), "event"))}
      {!choices && <p class="muted">{error ? sentence(error.message) : "Reading the samples…"}</p>}
      {choices && isDaemon && !times.includes("blocked") && (
        <p class="muted">
          This window has no blocked time. <code>tracectl start --off-cpu</code> records it.
        </p>
      )}
      {choices && isDaemon && !memories.includes("allocated") && (
        <p class="muted">
          It has no allocations. <code>tracectl start --allocations</code> samples them, for a scope and a duration.
        </p>
      )}
    </div>
  );
}

function Weights({ close }: { close: () => void }) {
  const { state, select } = usePage();
  const { choices, error } = useOffer();
  const { event, weight } = state.selection;
  const fields = choices?.weights.filter((one) => one.event === event) ?? [];
  const usual = fields.find(({ isDefault }) => isDefault)?.field;
  const option = (field: string | undefined, name: string, meaning: string) => (
    <button
      key={name}
      aria-pressed={field === (weight ?? usual)}
      onClick={() => {
        select({ weight: field === usual ? undefined : field });
        close();
      }}
    >
      <span>{name}</span> <span class="muted">{meaning}</span>
    </button>
  );

  return (
    <div class="options value-panel" aria-busy={!choices && !error}>
      {choices && usual === undefined && option(undefined, "None", "each event counts once")}
      {fields.map(({ field, unit }) => option(field, visible(field), UNITS[unit] ?? "a number"))}
      {fields.length === 0 && (
        <p class="muted">
          {error ? sentence(error.message) : choices ? "This event has no field to sum." : "Reading the samples…"}
        </p>
      )}
    </div>
  );
}

/** Chooses what the figures are of. */
export function ValuePicker() {
  const { about, args, state } = usePage();
  const { summary, current } = useSummary(args);
  const { time = about.kind === "daemon" ? "cpu" : undefined, memory, event } = state.selection;
  const measure = time ? { unit: "nanoseconds", time } : current || summary?.time === "cpu" ? summary : undefined;
  const label =
    memory !== undefined
      ? (MEMORIES[memory]?.name ?? visible(memory))
      : event !== undefined
        ? visible(event)
        : capital(measure ? measureName(measure) : "value");
  const weight = `Weight: ${visible(state.selection.weight ?? (current ? summary?.weight : undefined) ?? "none")}`;
  return (
    <>
      <Menu name="Kind of value" buttonName={`Kind of value: ${label}`} class="opens" label={label}>
        {(close) => <Kinds close={close} />}
      </Menu>
      {event !== undefined && (
        <Menu name="Weight" buttonName={weight} class="opens" label={weight}>
          {(close) => <Weights close={close} />}
        </Menu>
      )}
    </>
  );
}
