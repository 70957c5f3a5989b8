import type { ComponentChildren } from "preact";
import { Pane } from "../Pane";
import { FunctionTable } from "./FunctionTable";
import { useFunctions } from "./queries";

/** Puts the list of all functions, which the search narrows, beside a pane about the chosen one. */
export function WithChooser({ children }: { children: ComponentChildren }) {
  const query = useFunctions();

  return (
    <div class="with-chooser">
      <Pane label="All functions" class="chooser" query={query}>
        {(report) => <FunctionTable report={report} chooser />}
      </Pane>
      {!query.error && children}
    </div>
  );
}
