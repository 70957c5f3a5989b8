import type { Page } from "../page";
import type { Column } from "./RowTable";

export const EXCLUSIVE = { title: "Exclusive", hint: "In the function itself" };
export const INCLUSIVE = { title: "Inclusive", hint: "In the function and all that it calls" };

/** The two columns by which `report` can sort. */
export function sortingColumns({ state, update }: Page, cells: number): Column[] {
  return [
    { ...EXCLUSIVE, cells, isSorted: state.sort === "self", sort: () => update({ sort: "self" }) },
    { ...INCLUSIVE, cells, isSorted: state.sort === "total", sort: () => update({ sort: "total" }) },
  ];
}
