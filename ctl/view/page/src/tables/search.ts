import { useMemo } from "preact/hooks";
import { usePage } from "../page";

/** The rows in whose text the page's search is found, in any case. `textOf` must stay the same function. */
export function useFound<Row>(rows: readonly Row[], textOf: (row: Row) => string): readonly Row[] {
  const sought = usePage().state.search.toLowerCase();
  const isSought = sought !== "";
  const texts = useMemo(() => (isSought ? rows.map((row) => textOf(row).toLowerCase()) : []), [rows, textOf, isSought]);
  return useMemo(
    () => (sought ? rows.filter((_, index) => texts[index]?.includes(sought)) : rows),
    [rows, texts, sought],
  );
}

export function nameOf(row: { name: string }): string {
  return row.name;
}
