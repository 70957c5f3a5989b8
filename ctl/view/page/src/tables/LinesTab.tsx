// The source lines of the chosen function, or of all.
import { useQuery } from "../api";
import { visible } from "../format";
import { usePage } from "../page";
import { Pane } from "../Pane";
import { literalGlob } from "../selection";
import { ShareCell, WeightCells } from "./cells";
import { ChosenHeading, NotFound } from "./ChosenHeading";
import { FunctionName } from "./FunctionName";
import { useLimit } from "./queries";
import type { LineRow, Report } from "./report";
import { RowTable } from "./RowTable";
import { TotalsLine } from "./TotalsLine";
import { WithChooser } from "./WithChooser";

const SOURCE_PROBLEMS: Record<string, string> = {
  unreadable: "not on the machine that runs tracectl view, or not readable by you",
  notSource: "not a file of source code",
  private: "not open to all users; a private folder is read only from within it",
  newer: "changed after the program was built or recorded",
  different: "lacks that function or line, so it may not be the one that was built",
  tooBig: "too much to read",
};

function Place({ row: { file, line } }: { row: LineRow }) {
  const path = visible(file ?? (line ? "?" : "(no line)"));
  const nameStart = path.lastIndexOf("/") + 1;
  return (
    <span class={line ? "place" : "place muted"} title={path}>
      <span class="muted">{path.slice(0, nameStart)}</span>
      <span>
        {path.slice(nameStart)}
        {line ? `:${line}` : ""}
      </span>
    </span>
  );
}

/** Why there is no text, once for each reason. */
function MissingSource({ rows }: { rows: readonly LineRow[] }) {
  if (!rows.some(({ line }) => line))
    return (
      <p class="table-note">
        These frames have no lines. Read the recording itself if this is a profile made from it, build with -g, or give
        debug files to tracectl report with --symbols.
      </p>
    );

  const filesByProblem = new Map<string, Set<string>>();
  for (const { file, sourceProblem } of rows)
    if (file && sourceProblem)
      filesByProblem.set(sourceProblem, (filesByProblem.get(sourceProblem) ?? new Set<string>()).add(file));
  return (
    <>
      {Array.from(filesByProblem, ([problem, [file = "", ...others]]) => (
        <p key={problem} class="table-note">
          No source for {visible(file.slice(file.lastIndexOf("/") + 1))}
          {others.length > 0 && ` and ${others.length} more`}: {SOURCE_PROBLEMS[problem] ?? problem}.
        </p>
      ))}
    </>
  );
}

function Lines() {
  const { args, state, update } = usePage();
  const { chosen } = state;
  const [limit, readMore] = useLimit(chosen);
  // Of one function, `report` always sorts the lines by inclusive time.
  const inclusive = !chosen && state.sort === "total";
  const query = useQuery<Report>("report", { ...args, lines: chosen ? literalGlob(chosen) : "*", limit, inclusive });
  const sorting = (sort: typeof state.sort) =>
    chosen ? { isSorted: sort === "total" } : { isSorted: sort === state.sort, sort: () => update({ sort }) };

  return (
    <Pane label="Lines" query={query}>
      {(report) => {
        const { rows: all = [], count = 0 } = report.lines ?? {};
        // A name without a module matches in every module.
        const rows = chosen ? all.filter(({ name }) => name === chosen) : all;
        if (rows.length === 0)
          return query.state === "loading" ? <p class="notice waiting">Reading the samples…</p> : <NotFound />;
        return (
          <>
            {chosen ? (
              <ChosenHeading name={chosen}>
                <button onClick={() => update({ chosen: "" })}>Lines of all functions</button>
              </ChosenHeading>
            ) : (
              <div class="table-heading">
                <TotalsLine report={report} />
              </div>
            )}
            <RowTable
              key={chosen}
              label="Lines"
              columns={[
                { title: "Exclusive", hint: "On the line itself", cells: 2, ...sorting("self") },
                { title: "Inclusive", hint: "On the line and in all that it calls", cells: 1, ...sorting("total") },
                { title: chosen ? "Line" : "Function and line" },
              ]}
              rows={rows}
              nameOf={({ name }) => (chosen ? undefined : name)}
              open={(name) => update({ chosen: name })}
              takesFocus
              unread={count - all.length}
              readMore={readMore}
            >
              {(row) => (
                <>
                  <WeightCells value={row.exclusive} whole={report.total} measure={report} />
                  <ShareCell value={row.inclusive} whole={report.total} />
                  <td>
                    <div class="name-and-place">
                      {!chosen && <FunctionName name={row.name} room={80} />}
                      <Place row={row} />
                    </div>
                    {row.source && <code class="source">{visible(row.source)}</code>}
                  </td>
                </>
              )}
            </RowTable>
            <MissingSource rows={rows} />
          </>
        );
      }}
    </Pane>
  );
}

export function LinesTab() {
  return (
    <WithChooser>
      <Lines />
    </WithChooser>
  );
}
