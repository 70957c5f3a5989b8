import { visible } from "../format";
import { usePage } from "../page";
import { WeightCells } from "./cells";
import { FunctionName } from "./FunctionName";
import type { Report, WaitRow } from "./report";
import { RowTable } from "./RowTable";
import { nameOf, useFound } from "./search";

const RUNNABLE = "[runnable]";

function textOf(wait: WaitRow): string {
  return `${wait.name}\n${wait.in ?? ""}`;
}

export function WaitTable({ report }: { report: Report }) {
  const waits = report.waits ?? report.sites ?? { rows: [], count: 0 };
  const { state, update } = usePage();
  const rows = useFound(waits.rows, textOf);

  return (
    <RowTable
      key={state.search}
      label={report.waits ? "Waits" : "Places"}
      columns={[
        { title: report.waits ? "Blocked" : "Total", cells: 2, isSorted: true },
        {
          title: report.waits ? "Where the program waited" : "Where it happened",
          hint: "The innermost frame that is the program's own",
        },
        report.waits
          ? { title: "In", hint: "What that frame called" }
          : { title: "What", hint: "The event's type, or what that frame called" },
      ]}
      rows={rows}
      nameOf={nameOf}
      open={(chosen) => update({ chosen, tab: "calls" })}
      takesFocus
      unread={waits.count - waits.rows.length}
      empty={`No place has “${visible(state.search)}” in its name. “All functions” has their callers too.`}
    >
      {(wait) => (
        <>
          <WeightCells value={wait.value} whole={report.total} measure={report} />
          <td>
            <FunctionName name={wait.name} room={80} />
          </td>
          <td>{wait.in === RUNNABLE ? "for a CPU" : wait.in && <FunctionName name={wait.in} room={60} />}</td>
        </>
      )}
    </RowTable>
  );
}
