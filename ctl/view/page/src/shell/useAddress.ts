import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { fromAddress, type Given, toAddress, type ViewState } from "../selection";

type Change = (change: (state: ViewState) => Partial<ViewState>, how?: "replace") => void;

/** The view's state, kept in the address so that Back, reload and a pasted link work. */
export function useAddress(given: Given): [ViewState, Change] {
  const [state, setState] = useState(() => fromAddress(location.search, given));
  // Two changes in one event build on each other.
  const newest = useRef(state);

  useEffect(() => {
    history.replaceState(null, "", toAddress(newest.current));
    const follow = () => setState((newest.current = fromAddress(location.search, given)));
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, [given]);

  const change = useCallback<Change>((changeOf, how) => {
    const next = { ...newest.current, ...changeOf(newest.current) };
    const address = toAddress(next);
    if (address === toAddress(newest.current)) return;
    setState((newest.current = next));
    history[how === "replace" ? "replaceState" : "pushState"](null, "", address);
  }, []);

  return [state, change];
}
