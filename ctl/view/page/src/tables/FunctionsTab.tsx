// The top functions; or of blocked time, where the programs waited.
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
            {report.waits && (
              <span class="segments" role="group" aria-label="Table">
                <button aria-pressed={!isInclusive} onClick={() => update({ sort: "self" })}>
                  Where it waited
                </button>
                <button aria-pressed={isInclusive} onClick={() => update({ sort: "total" })}>
                  All functions
                </button>
              </span>
            )}
            <TotalsLine report={report} />
            <span class="aside muted">Click a row for its callers and callees.</span>
          </div>
          {report.waits && !isInclusive ? (
            <WaitTable report={report} waits={report.waits} />
          ) : (
            <FunctionTable report={report} />
          )}
          <Quality lines={report.qualityText} />
        </>
      )}
    </Pane>
  );
}
