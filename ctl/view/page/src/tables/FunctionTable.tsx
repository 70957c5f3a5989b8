import { formatCount, visible } from "../format";
import { usePage } from "../page";
import { ShareCell, WeightCells } from "./cells";
import { sortingColumns } from "./columns";
import { FunctionName } from "./FunctionName";
import type { Report } from "./report";
import { RowTable } from "./RowTable";
import { nameOf, useFound } from "./search";

/** As a `chooser`, it is narrow, and stands beside the chosen function's own tables. */
export function FunctionTable({ report, chooser = false }: { report: Report; chooser?: boolean }) {
  const page = usePage();
  const { search, chosen, tab } = page.state;
  const rows = useFound(report.functions, nameOf);
  const all = formatCount(report.functions.length);
  const Cells = chooser ? ShareCell : WeightCells;

  return (
    <RowTable
      key={search}
      label={chooser ? "Functions to choose from" : "Functions"}
      columns={[
        ...sortingColumns(page, chooser ? 1 : 2),
        { title: `Function (${search ? `${formatCount(rows.length)} of ${all}` : all})` },
      ]}
      rows={rows}
      nameOf={nameOf}
      open={(name) => page.update({ chosen: name, tab: chooser ? tab : "calls" })}
      current={chooser ? chosen : undefined}
      takesFocus={!chooser}
      empty={`None of the ${all} functions has “${visible(search)}” in its name. Change the search, or select more.`}
    >
      {({ name, exclusive, inclusive }) => (
        <>
          <Cells value={exclusive} whole={report.total} measure={report} />
          <Cells value={inclusive} whole={report.total} measure={report} />
          <td>
            <FunctionName name={name} room={chooser ? 60 : 130} />
          </td>
        </>
      )}
    </RowTable>
  );
}
