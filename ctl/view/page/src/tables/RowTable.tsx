// A table of any length, whose rows are walked with the arrow keys and opened with Enter or a click.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount } from "../format";
import "./tables.css";

/** Rows enter the document so many at a time, as one scrolls to them. */
const BATCH = 100;
const NEAR_END_PX = 400;
const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

/** By table, the function that was opened last, so that Back leads to its row. */
const lastOpened = new Map<string, string>();

export interface Column {
  title: string;
  hint?: string;
  /** Of figures: how many cells it has. A column without it holds names. */
  cells?: number;
  isSorted?: boolean;
  sort?: () => void;
}

interface Props<Row> {
  label: string;
  columns: Column[];
  rows: readonly Row[];
  /** The function that a row leads to, if any. */
  nameOf: (row: Row) => string | undefined;
  open: (name: string) => void;
  current?: string;
  /** It takes the keyboard's focus if opening a row has removed the element that had it. */
  takesFocus?: boolean;
  /** How many more rows the command has, and how to ask for them. */
  unread?: number;
  readMore?: () => void;
  empty?: string;
  children: (row: Row) => ComponentChildren;
}

function Heading({ title, hint, cells, isSorted, sort }: Column) {
  const sortFromTop = ({ currentTarget }: { currentTarget: Element }) => {
    currentTarget.closest(".row-table")?.scrollTo(0, 0);
    sort?.();
  };
  return (
    <th
      scope="col"
      colSpan={cells}
      class={cells ? "figure" : "names"}
      title={hint}
      aria-sort={isSorted ? "descending" : undefined}
    >
      {sort ? <button onClick={sortFromTop}>{title}</button> : title}
    </th>
  );
}

export function RowTable<Row>(props: Props<Row>) {
  const { label, columns, rows, nameOf, current, unread = 0 } = props;
  const body = useRef<HTMLTableSectionElement>(null);
  const [first] = useState(() => {
    // Who comes by a tab or the search box wants the top of the table.
    const isWalking = document.activeElement?.matches("body, .row-table tr");
    const sought = current || (isWalking ? lastOpened.get(label) : undefined);
    const index = rows.slice(0, 10 * BATCH).findIndex((row) => sought !== undefined && nameOf(row) === sought);
    // A page that has only just opened leaves the focus at its start.
    return {
      index: Math.max(index, 0),
      takesFocus: props.takesFocus && navigator.userActivation?.hasBeenActive !== false,
    };
  });
  const [active, setActive] = useState(first.index);
  const [wanted, setWanted] = useState(first.index + BATCH);
  const shown = rows.slice(0, wanted);
  const rest = rows.length - shown.length + unread;

  useLayoutEffect(() => {
    const row = body.current?.rows[first.index];
    if (first.index > 0) row?.scrollIntoView({ block: "nearest" });
    if (first.takesFocus && document.activeElement === document.body) row?.focus({ preventScroll: true });
  }, [first]);

  const showMore = () => setWanted(shown.length + BATCH);
  const open = (row: Row) => {
    const name = nameOf(row);
    if (name === undefined) return;
    lastOpened.set(label, name);
    props.open(name);
  };
  const press = (event: KeyboardEvent, row: Row, index: number) => {
    const step = STEPS[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey || (step === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    if (step === undefined) open(row);
    else body.current?.rows[Math.min(Math.max(index + step, 0), shown.length - 1)]?.focus();
  };

  if (rows.length === 0)
    return (
      <p class="notice" role="status">
        {props.empty}
      </p>
    );
  return (
    <div
      class="row-table"
      tabIndex={-1}
      onScroll={({ currentTarget: box }) => {
        if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX) showMore();
      }}
    >
      <table role="grid" aria-label={label} aria-rowcount={1 + shown.length + rest}>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} {...column} />
            ))}
          </tr>
        </thead>
        <tbody ref={body}>
          {shown.map((row, index) => (
            <tr
              key={index}
              data-name={nameOf(row)}
              aria-selected={current === undefined ? undefined : nameOf(row) === current}
              tabIndex={index === Math.min(active, shown.length - 1) ? 0 : -1}
              onFocus={() => setActive(index)}
              onKeyDown={(event) => press(event, row, index)}
              onClick={({ currentTarget }) => {
                // A drag that selects a name for copying ends in a click too.
                const selected = getSelection();
                if (!selected || selected.isCollapsed || !currentTarget.contains(selected.anchorNode)) open(row);
              }}
            >
              {props.children(row)}
            </tr>
          ))}
        </tbody>
      </table>
      {rest > 0 && (
        <p class="more-rows muted">
          and {formatCount(rest)} more
          {(shown.length < rows.length || props.readMore) && (
            <button onClick={shown.length < rows.length ? showMore : props.readMore}>Show more</button>
          )}
        </p>
      )}
    </div>
  );
}
