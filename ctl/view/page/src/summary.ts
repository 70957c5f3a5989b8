// What the parts' replies have told of the selection. The header shows it, and so needs no request of its own.
import { useState } from "preact/hooks";
import type { Reply, Summary } from "./api";
import { type Args, forStacks, selectionFrom, toQuery } from "./selection";
import { Signal, useSignal } from "./signal";

const lastAnswer = new Signal<{ selection: string; summary: Summary | undefined } | undefined>(undefined);

export const hasNoTimes = new Signal(false);

function selectionIn(query: URLSearchParams): string {
  return toQuery(forStacks(selectionFrom(query))).toString();
}

function isSummary(result: unknown): result is Summary {
  return typeof result === "object" && result !== null && "total" in result && "unit" in result && "since" in result;
}

export function noteReply(route: string, address: string, { result, error }: Reply<unknown>): void {
  const summary = isSummary(result) ? result : undefined;
  if (summary?.since === null || error?.message.includes("has no times, so there is no timeline")) hasNoTimes.set(true);
  const selection = selectionIn(new URL(address, location.href).searchParams);
  // A level tells the window, but only the stacks below it have totals.
  const last = lastAnswer.value;
  if (summary?.level && last?.selection === selection && last.summary) return;
  if (summary || route === "timeline") lastAnswer.set({ selection, summary });
}

/** `summary` may be of an earlier selection, unless it is `current`. `isAnswered` also holds after a failure. */
export function useSummary(args: Args): { summary: Summary | undefined; current: boolean; isAnswered: boolean } {
  const last = useSignal(lastAnswer);
  const [kept, keep] = useState({ answer: last, told: last });
  const selection = selectionIn(toQuery(args));
  if (last?.selection === selection && last !== kept.answer)
    keep({ answer: last, told: last.summary ? last : kept.told });
  const summary = kept.told?.summary;
  return {
    summary,
    current: summary !== undefined && kept.told?.selection === selection,
    isAnswered: kept.answer?.selection === selection,
  };
}
