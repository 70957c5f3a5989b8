// The warnings of all the commands on the page, each once: most are about the selection, so every command has them.
import { useLayoutEffect } from "preact/hooks";
import { Signal, useSignal } from "../signal";

const lists = new Signal<string[][]>([]);

/** Shows them for as long as the caller does its figures. */
export function useWarnings(warnings: string[]): void {
  const key = JSON.stringify(warnings);
  useLayoutEffect(() => {
    const list = JSON.parse(key) as string[];
    lists.set([...lists.value, list]);
    return () => lists.set(lists.value.filter((one) => one !== list));
  }, [key]);
}

export function useShownWarnings(): string[] {
  return [...new Set(useSignal(lists).flat())];
}

export function Warnings() {
  const warnings = useShownWarnings();
  if (warnings.length === 0) return null;
  return (
    <ul class="warnings" aria-label="Warnings" tabIndex={0}>
      {warnings.map((warning) => (
        <li key={warning} title={warning}>
          {warning}
        </li>
      ))}
    </ul>
  );
}
