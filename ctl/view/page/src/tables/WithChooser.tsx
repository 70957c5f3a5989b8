import type { ComponentChildren } from "preact";
import { usePage } from "../page";
import { Pane } from "../Pane";
import { FunctionTable } from "./FunctionTable";
import { useFunctions } from "./queries";

/** Puts the list of all functions, which the search narrows, beside a pane about the chosen one. */
export function WithChooser({ children }: { children: ComponentChildren }) {
  const query = useFunctions();
  const { state } = usePage();
  // The pane beside it has the same warnings, and with no function chosen there may be none.
  const hasPane = !query.error && (state.chosen !== "" || state.tab === "lines");

  return (
    <div class="with-chooser">
      <Pane label="All functions" class="chooser" query={hasPane ? { ...query, warnings: [] } : query}>
        {(report) => <FunctionTable report={report} chooser />}
      </Pane>
      {!query.error && children}
    </div>
  );
}
