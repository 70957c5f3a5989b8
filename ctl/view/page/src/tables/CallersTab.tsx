// Who calls the chosen function, and what it calls. Opening a row chooses that function, so one can walk the stacks.
import { useState } from "preact/hooks";
import { useQuery } from "../api";
import { formatShare } from "../format";
import { usePage } from "../page";
import { Pane } from "../Pane";
import { literalGlob } from "../selection";
import { WeightCells } from "./cells";
import { ChosenHeading, NotFound } from "./ChosenHeading";
import { FunctionName } from "./FunctionName";
import { useLimit } from "./queries";
import { formatWeight, type Neighbours, type Report } from "./report";
import { RowTable } from "./RowTable";
import { WithChooser } from "./WithChooser";

const TITLES = { callers: "Called by", callees: "Spent in" };
type Side = keyof typeof TITLES;

interface Call {
  value: number;
  name?: string;
  /** Of a row that is no function. */
  words?: string;
}

function rowsOf({ calls, exclusive, inclusive }: Neighbours, side: Side): Call[] {
  if (side === "callers")
    return calls.length > 0 ? calls : [{ value: inclusive, words: "(nothing: stacks start here)" }];
  const own: Call[] = exclusive > 0 ? [{ value: exclusive, words: "(itself)" }] : [];
  return [...own, ...calls].sort((a, b) => b.value - a.value);
}

function Calls() {
  const { args, state, update } = usePage();
  const glob = literalGlob(state.chosen);
  const [limit, readMore] = useLimit(glob);
  const query = useQuery<Report>("report", { ...args, callers: glob, callees: glob, limit });
  // The keyboard stays on the side that it walks along.
  const [walked, setWalked] = useState<Side>("callers");

  // A name without a module matches in every module. While the next loads, the function before stays.
  const find = (report: Report, side: Side) => {
    const functions = report[side]?.functions ?? [];
    return (
      functions.find(({ name }) => name === state.chosen) ?? (query.state === "loading" ? functions[0] : undefined)
    );
  };

  const table = (report: Report, side: Side) => {
    const found = find(report, side);
    return (
      found && (
        <RowTable
          key={`${side} ${found.name}`}
          label={TITLES[side]}
          columns={[{ title: "Of that", cells: 2, isSorted: true }, { title: TITLES[side] }]}
          rows={rowsOf(found, side)}
          nameOf={(call) => call.name}
          open={(chosen) => {
            setWalked(side);
            update({ chosen });
          }}
          takesFocus={side === walked}
          unread={found.callCount - found.calls.length}
          readMore={readMore}
        >
          {({ name, words, value }) => (
            <>
              <WeightCells value={value} whole={found.inclusive} measure={report} />
              <td>{name === undefined ? <i class="muted">{words}</i> : <FunctionName name={name} room={70} />}</td>
            </>
          )}
        </RowTable>
      )
    );
  };

  return (
    <Pane label="Callers and callees" query={query}>
      {(report) => {
        const found = find(report, "callers");
        if (!found) return <NotFound />;
        return (
          <>
            <ChosenHeading name={found.name}>
              <span data-value={found.inclusive}>
                {formatShare(found.inclusive, report.total)} of the total, {formatWeight(found.inclusive, report)}
              </span>
            </ChosenHeading>
            <div class="both-sides">
              {table(report, "callers")}
              {table(report, "callees")}
            </div>
          </>
        );
      }}
    </Pane>
  );
}

export function CallersTab() {
  return (
    <WithChooser>
      {usePage().state.chosen ? (
        <Calls />
      ) : (
        <p class="notice">Choose a function from the list, to see who calls it and what it calls.</p>
      )}
    </WithChooser>
  );
}
