// What the page shows, and its form in the address. The selection's names are those of tracectl's flags.

/** The flags that narrow a selection. Each may be given many times. */
export const FILTER_FLAGS = [
  "only",
  "comm",
  "pid",
  "tid",
  "unit",
  "container",
  "cgroup",
  "host",
  "focus",
  "ignore",
  "fold",
] as const;
export type FilterFlag = (typeof FILTER_FLAGS)[number];

const SINGLE_FLAGS = ["since", "until", "last", "pin", "time", "memory", "event", "weight"] as const;

export type Selection = Record<FilterFlag, string[]> &
  Partial<Record<(typeof SINGLE_FLAGS)[number], string>> & { native: boolean };

/** What the figures are of. */
export type Kind = Pick<Selection, "time" | "memory" | "event" | "weight">;
export const USUAL_KIND: Kind = { time: undefined, memory: undefined, event: undefined, weight: undefined };

export function hasKind({ time, memory, event, weight }: Kind): boolean {
  return (time ?? memory ?? event ?? weight) !== undefined;
}

/** Resident memory has no stacks. It is charted, above those of its growth. */
export function forStacks(selection: Selection): Selection {
  return selection.memory === "resident" ? { ...selection, memory: "growth" } : selection;
}

/** Both ends are exact times, as tracectl takes them. */
export interface TimeWindow {
  since: string;
  until: string;
}

const CHOICES = {
  tab: ["flame", "functions", "calls", "lines", "changes"],
  chart: ["timeline", "heat"],
  by: ["program", "process", "unit", "container", "host"],
  flameBy: ["program", "process", "thread", "unit", "container", "host", "all"],
  sort: ["self", "total"],
  rows: ["20ms", "10ms", "50ms", "100ms"],
  baseAgo: ["none", "hour", "day"],
  zone: ["local", "host", "utc"],
} as const;
type Choices = { -readonly [Key in keyof typeof CHOICES]: (typeof CHOICES)[Key][number] };
export type Tab = Choices["tab"];

/** Each of the choices is at first the first of its list. `by` groups the timeline, and `flameBy` the flame graph. */
export interface ViewState extends Choices {
  selection: Selection;
  compare: boolean;
  /** The window that the selection is compared with. Without one, `baseAgo` shifts the window, or else `diff` chooses. */
  base: TimeWindow | undefined;
  search: string;
  /** The function whose callers, callees and lines are shown; empty for none. */
  chosen: string;
  /** The frame that fills the flame graph, as flame/bookmark.ts names it. */
  zoom: string[];
}

/** A list is repeated, `true` is a flag with no value, and what is undefined or false is left out. */
export type Args = Record<string, string | number | boolean | readonly string[] | undefined>;

export function toQuery(args: Args): URLSearchParams {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(args)) {
    if (typeof value === "object") for (const one of value) query.append(name, one);
    else if (value !== undefined && value !== false) query.append(name, value === true ? "" : String(value));
  }
  return query;
}

export function selectionFrom(query: URLSearchParams): Selection {
  return Object.fromEntries([
    ...SINGLE_FLAGS.map((flag) => [flag, query.get(flag) ?? undefined]),
    ...FILTER_FLAGS.map((flag) => [flag, query.getAll(flag)]),
    ["native", query.has("native")],
  ]) as Selection;
}

/** What `tracectl view` was given, which a bare address stands for. */
export type Given = Pick<ViewState, "selection" | "compare">;

export function fromAddress(address: string, given: Given): ViewState {
  const query = new URLSearchParams(address);
  const [since, until] = [query.get("base-since"), query.get("base-until")];
  const choices = Object.entries(CHOICES).map(([name, values]) => [
    name,
    values.find((value) => value === query.get(name)) ?? values[0],
  ]);
  return {
    ...(Object.fromEntries(choices) as Choices),
    selection: selectionFrom(query),
    compare: query.has("compare"),
    base: since && until ? { since, until } : undefined,
    search: query.get("search") ?? "",
    chosen: query.get("function") ?? "",
    zoom: query.getAll("zoom"),
    ...(query.toString() === "" && given),
  };
}

export function toAddress(state: ViewState): string {
  // The tab is always there, which tells an empty selection from a bare address.
  const choices = (Object.keys(CHOICES) as (keyof Choices)[])
    .filter((name) => name === "tab" || state[name] !== CHOICES[name][0])
    .map((name) => [name, state[name]] as const);
  const query = toQuery({
    ...state.selection,
    compare: state.compare,
    "base-since": state.base?.since,
    "base-until": state.base?.until,
    ...Object.fromEntries(choices),
    search: state.search || undefined,
    function: state.chosen || undefined,
    zoom: state.zoom,
  });
  return `?${query.toString().replaceAll("%3A", ":").replaceAll("%40", "@")}`;
}

/** The glob that matches this name and no other. JSON has U+FFFD for a byte that is not UTF-8. */
export function literalGlob(name: string): string {
  return name.replace(/[*?[\\]/g, "\\$&").replaceAll("\uFFFD", "[! -~]*");
}
