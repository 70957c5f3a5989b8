import { useEffect, useRef } from "preact/hooks";

/** Hears the keys that no field and no part has taken. `handle` says whether it took one. */
export function useKeys(handle: (key: string) => boolean): void {
  const newest = useRef(handle);
  newest.current = handle;
  useEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const inField = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
      if (inField || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (newest.current(event.key)) event.preventDefault();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}
