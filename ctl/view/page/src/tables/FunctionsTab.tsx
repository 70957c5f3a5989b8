// The top functions; or of blocked time and events, where in the programs they came from.
import { usePage } from "../page";
import { Pane } from "../Pane";
import { FunctionTable } from "./FunctionTable";
import { Quality } from "./Quality";
import { useFunctions } from "./queries";
import { TotalsLine } from "./TotalsLine";
import { WaitTable } from "./WaitTable";

export function FunctionsTab() {
  const { state, update } = usePage();
  const query = useFunctions();
  // As in the text, it is --inclusive that brings the functions of blocked time.
  const isInclusive = state.sort === "total";

  return (
    <Pane label="Top functions" query={query}>
      {(report) => (
        <>
          <div class="table-heading">
            {(report.waits ?? report.sites) && (
              <span class="segments" role="group" aria-label="Table">
                <button aria-pressed={!isInclusive} onClick={() => update({ sort: "self" })}>
                  {report.waits ? "Where it waited" : "Where it happened"}
                </button>
                <button aria-pressed={isInclusive} onClick={() => update({ sort: "total" })}>
                  All functions
                </button>
              </span>
            )}
            <TotalsLine report={report} />
            <span class="aside muted">Click a row for its callers and callees.</span>
          </div>
          {(report.waits ?? report.sites) && !isInclusive ? (
            <WaitTable report={report} />
          ) : (
            <FunctionTable report={report} />
          )}
          <Quality lines={report.qualityText} />
        </>
      )}
    </Pane>
  );
}
