// What every part of the page is given: the one selection, and the ways to change it.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { About, Status } from "./api";
import type { Args, FilterFlag, Selection, TimeWindow, ViewState } from "./selection";

export interface Page {
  about: About;
  /** Undefined for files. */
  status: Status | undefined;
  state: ViewState;
  /**
   * The selection, with its window made exact and with a kind of value that has stacks.
   * Every part asks for just this: `{ ...args, limit: 100 }`.
   */
  args: Args;
  /** The window in `args`. Undefined where it is left to the input, as for all of a file. */
  window: TimeWindow | undefined;
  /** What to add to `args` for a comparison; it is empty where the base is left to `diff`. Null if nothing is compared. */
  baseArgs: Args | null;
  /** The window in `baseArgs`, if it is one of these same inputs. */
  baseWindow: TimeWindow | undefined;
  /** An IANA name, for the functions of format.ts. */
  zone: string;
  /** Makes an entry in the browser's history, unless it is to `replace` the last, as when one types. */
  update: (change: Partial<ViewState>, how?: "replace") => void;
  select: (change: Partial<Selection>) => void;
  /** Undefined is all that the input or the store holds. */
  setWindow: (window: TimeWindow | undefined) => void;
  /** The value goes to tracectl as it is, so pass a name through `literalGlob` where the flag takes a glob. */
  addFilter: (flag: FilterFlag, value: string) => void;
  removeFilter: (flag: FilterFlag, value: string) => void;
}

export const PageContext = createContext<Page | null>(null);

export function usePage(): Page {
  const page = useContext(PageContext);
  if (!page) throw new Error("usePage needs a PageContext.");
  return page;
}
