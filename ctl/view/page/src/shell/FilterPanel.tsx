import { useState } from "preact/hooks";
import { type Choice, type Offer, useQuery } from "../api";
import type { Timeline } from "../chart/timeline";
import { colourOf } from "../colours";
import { formatValue, visible } from "../format";
import { usePage } from "../page";
import type { FilterFlag } from "../selection";
import { useSignal } from "../signal";
import { hasNoTimes } from "../summary";
import { sentence } from "./Problem";

const MAX_CHOICES = 100;
const GROUPS = { programs: "Programs", units: "Units", containers: "Containers", hosts: "Hosts", threads: "Threads" };
type Group = keyof typeof GROUPS;

const TYPED: [flag: FilterFlag, label: string, example: string][] = [
  ["focus", "Stacks with the frame", "*parse*"],
  ["ignore", "Stacks without the frame", "*poll*"],
  ["fold", "Fold away the frame", "libc*!*"],
  ["comm", "Process or thread name", "worker*"],
  ["pid", "Process id", "4242"],
  ["tid", "Thread id", "4243"],
  ["unit", "Unit", "nginx.service"],
  ["container", "Container", "3f2a9c"],
  ["cgroup", "Cgroup", "/system.slice"],
  ["host", "Host", "web*"],
];

function Row({ choice: { name, value, select }, unit }: { choice: Choice; unit: string }) {
  const { state, addFilter, removeFilter } = usePage();
  if (!select) return null;
  const checked = state.selection[select.flag].includes(select.value);
  return (
    <label class="choice">
      <input
        type="checkbox"
        checked={checked}
        onChange={() => (checked ? removeFilter : addFilter)(select.flag, select.value)}
      />
      <i class="choice-colour" style={{ background: colourOf(name) }} />
      <span>{visible(name)}</span>
      <span class="muted figure" data-value={value}>
        {formatValue(value, unit)}
      </span>
    </label>
  );
}

/** The timeline's series come from summaries, so they are quick for any window. It has none for threads. */
function useChoices(group: Group) {
  const { args, state } = usePage();
  const by = group.slice(0, -1);
  const { memory } = state.selection;
  // A group's own filters are left out, or there would be no second one to tick.
  const only = state.selection.only.filter((value) => !value.startsWith(`${by}=`));
  const wider = { ...args, only, tid: group === "threads" ? [] : state.selection.tid };
  const isQuick = !useSignal(hasNoTimes) && group !== "threads";
  const timeline = useQuery<Timeline>(
    "timeline",
    isQuick ? { ...wider, memory, by, buckets: 2, limit: MAX_CHOICES } : null,
  );
  const report = useQuery<Offer>("report", isQuick ? null : { ...wider, limit: 1 });
  const { state: progress, result, error } = isQuick ? timeline : report;
  const series = timeline.result?.series.map(({ name, total, highest, select }) => ({
    name,
    value: highest ?? total,
    select,
  }));
  const choices: Choice[] | undefined = isQuick ? series : report.result?.choices[group];
  return { choices, unit: result?.unit ?? "", error, isBusy: progress === "loading" };
}

function Choices() {
  const [group, setGroup] = useState<Group>("programs");
  const [search, setSearch] = useState("");
  const { choices, unit, error, isBusy } = useChoices(group);
  const found = choices?.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));

  return (
    <>
      <div class="segments" role="group" aria-label="Kind of filter">
        {(Object.keys(GROUPS) as Group[]).map((one) => (
          <button key={one} aria-pressed={one === group} onClick={() => setGroup(one)}>
            {GROUPS[one]}
          </button>
        ))}
      </div>
      <input
        type="search"
        aria-label={`Find ${group}`}
        placeholder={`Find among the biggest ${group}`}
        data-first
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
      <div class="choices" role="group" aria-label={GROUPS[group]} aria-busy={isBusy}>
        {found?.length ? (
          found.map((choice) => <Row key={choice.select?.value} choice={choice} unit={unit} />)
        ) : (
          <p class="notice">
            {error ? sentence(error.message) : choices ? `No ${group} here.` : "Reading the samples…"}
          </p>
        )}
      </div>
    </>
  );
}

function Typed({ close }: { close: () => void }) {
  const { addFilter } = usePage();
  const [flag, setFlag] = useState<FilterFlag>("focus");
  const [value, setValue] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    addFilter(flag, value);
    close();
  };

  return (
    <form class="row" onSubmit={submit}>
      <select
        aria-label="Filter by"
        value={flag}
        onChange={({ currentTarget }) => setFlag(currentTarget.value as FilterFlag)}
      >
        {TYPED.map(([one, label]) => (
          <option key={one} value={one}>
            {label}
          </option>
        ))}
      </select>
      <input
        aria-label="Value"
        placeholder={TYPED.find(([one]) => one === flag)?.[2]}
        required
        pattern={flag === "pid" || flag === "tid" ? "[0-9]+" : ".*"}
        spellcheck={false}
        value={value}
        onInput={({ currentTarget }) => setValue(currentTarget.value)}
      />
      <button>Add</button>
    </form>
  );
}

export function FilterPanel({ close }: { close: () => void }) {
  const { state, select } = usePage();
  const { native } = state.selection;
  return (
    <div class="filter-panel">
      <Choices />
      <Typed close={close} />
      <label class="row">
        <input type="checkbox" checked={native} onChange={() => select({ native: !native })} />
        Show the native frames of interpreters, and .NET's raw names
      </label>
    </div>
  );
}
