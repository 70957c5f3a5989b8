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
  if (by === "all" || name === `[no ${by}]` || name === "[smaller calls]") return undefined;
  return by === "unit" || by === "container" ? [by, name] : [by === "program" ? "comm" : by, literalGlob(name)];
}

export function actionsOf({ state, update }: Page, tree: Tree, spot: Spot): Action[] {
  const name = nameOf(tree, spot.box);
  // A second --focus or --comm would widen the selection, so the new one takes the place of the others.
  const filter = (flag: FilterFlag, values: string[]) => () =>
    update({ selection: { ...state.selection, [flag]: values }, zoom: [] });

  if (!isFunction(tree, spot)) {
    const only = !spot.run && tree.depth[spot.box] === 1 && filterOfGroup(state.flameBy, name);
    if (!only) return [];
    const label = `Only this ${state.flameBy}`;
    return [{ label, hint: `Select it alone, with --${only[0]}`, key: "f", run: filter(only[0], [only[1]]) }];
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
