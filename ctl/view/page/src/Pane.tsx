// The frame of every part: it shows a query's state, its warnings and its command.
import type { ComponentChildren } from "preact";
import type { Query } from "./api";
import { Command } from "./shell/Command";
import { Problem } from "./shell/Problem";
import { useWarnings } from "./shell/Warnings";
import "./pane.css";

interface Props<Result> {
  /** The region's accessible name, as in "Flame graph". */
  label: string;
  query: Query<Result>;
  /** Controls that stay above the content in every state. */
  tools?: ComponentChildren;
  class?: string;
  /** Its elements go into a column that fills the pane, and scrolls. */
  children: (result: Result) => ComponentChildren;
}

export function Pane<Result>({ label, query, tools, class: className = "", children }: Props<Result>) {
  const { state, result, error, warnings, command } = query;
  useWarnings(warnings);
  return (
    <section class={`pane ${className}`} aria-label={label} aria-busy={state === "loading"} data-state={state}>
      {tools && <div class="pane-tools">{tools}</div>}
      <div class="pane-body">
        {error ? (
          <Problem error={error} retry={query.retry} />
        ) : result === undefined ? (
          <p class="notice waiting" role="status">
            Reading the samples…
          </p>
        ) : (
          children(result)
        )}
      </div>
      {state === "loading" && (
        <p class="pane-slow">Still reading. A shorter window is quicker, and choosing one cancels this.</p>
      )}
      <Command command={command} />
    </section>
  );
}
