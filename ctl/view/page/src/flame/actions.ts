// Where a box leads.
import type { Page } from "../page";
import { type FilterFlag, literalGlob, type ViewState } from "../selection";
import { isFunction, nameOf, type Spot, type Tree } from "./tree";

export interface Action {
  label: string;
  hint: string;
  key: string;
  run: () => void;
}

/** A process is "NAME (PID)", and a thread "NAME (PID) / NAME (TID)". Among many hosts the first has "on HOST". */
function filterOfGroup(by: ViewState["flameBy"], name: string): [FilterFlag, string] | undefined {
  const id = /.*\((\d+)\)(?: on \S+)?$/s.exec(name)?.[1];
  if (by === "process" || by === "thread") return id ? [by === "process" ? "pid" : "tid", id] : undefined;
  if (by === "all" || name === "[smaller calls]") return undefined;
  return ["only", `${by}=${name === `[no ${by}]` ? "" : name}`];
}

export function actionsOf({ state, update }: Page, tree: Tree, spot: Spot): Action[] {
  const name = nameOf(tree, spot.box);
  // A flag's second value would widen the selection, so the new one takes the place of the others.
  const filter = (flag: FilterFlag, values: string[]) => () =>
    update({ selection: { ...state.selection, [flag]: values }, zoom: [] });

  if (!isFunction(tree, spot)) {
    const only = !spot.run && tree.depth[spot.box] === 1 && filterOfGroup(state.flameBy, name);
    if (!only) return [];
    const [flag, value] = only;
    const ofOtherGroups = state.selection.only.filter((other) => !other.startsWith(`${state.flameBy}=`));
    const run = filter(flag, flag === "only" ? [...ofOtherGroups, value] : [value]);
    return [{ label: `Only this ${state.flameBy}`, hint: `Select it alone, with --${flag}`, key: "f", run }];
  }
  return [
    {
      label: "Callers",
      hint: "Show what calls this function, and what it calls",
      key: "c",
      run: () => update({ tab: "calls", chosen: name }),
    },
    {
      label: "Lines",
      hint: "Show this function's source lines",
      key: "l",
      run: () => update({ tab: "lines", chosen: name }),
    },
    {
      label: "Focus",
      hint: "Keep only the stacks that have this function, with --focus",
      key: "f",
      run: filter("focus", [literalGlob(name)]),
    },
    {
      label: "Ignore",
      hint: "Leave out the stacks that have this function, with --ignore",
      key: "i",
      run: filter("ignore", [...state.selection.ignore, literalGlob(name)]),
    },
  ];
}
