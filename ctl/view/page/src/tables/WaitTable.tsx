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

export function WaitTable({ report, waits }: { report: Report; waits: NonNullable<Report["waits"]> }) {
  const { state, update } = usePage();
  const rows = useFound(waits.rows, textOf);

  return (
    <RowTable
      key={state.search}
      label="Waits"
      columns={[
        { title: "Blocked", cells: 2, isSorted: true },
        { title: "Where the program waited", hint: "The innermost frame that is the program's own" },
        { title: "In", hint: "What that frame called" },
      ]}
      rows={rows}
      nameOf={nameOf}
      open={(chosen) => update({ chosen, tab: "calls" })}
      takesFocus
      unread={waits.count - waits.rows.length}
      empty={`No place of a wait has “${visible(state.search)}” in its name. “All functions” has their callers too.`}
    >
      {(wait) => (
        <>
          <WeightCells value={wait.value} whole={report.totalNs} measure={report} />
          <td>
            <FunctionName name={wait.name} room={80} />
          </td>
          <td>{wait.in === RUNNABLE ? "for a CPU" : wait.in && <FunctionName name={wait.in} room={60} />}</td>
        </>
      )}
    </RowTable>
  );
}
