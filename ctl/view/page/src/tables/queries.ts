import { useState } from "preact/hooks";
import { type Query, useQuery } from "../api";
import { usePage } from "../page";
import type { Report } from "./report";

const FIRST_LIMIT = 100;

/** With every function, so that the search finds the smallest too. */
export function useFunctions(): Query<Report> {
  const { args, state } = usePage();
  return useQuery<Report>("report", { ...args, limit: 0, inclusive: state.sort === "total" });
}

/** The `--limit` of a table about `subject`, and a function that raises it. */
export function useLimit(subject: string): [number, () => void] {
  const [raised, setRaised] = useState({ subject, limit: FIRST_LIMIT });
  const limit = raised.subject === subject ? raised.limit : FIRST_LIMIT;
  return [limit, () => setRaised({ subject, limit: 10 * limit })];
}
