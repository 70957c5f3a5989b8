import type { ComponentChildren } from "preact";
import { usePage } from "../page";
import { literalGlob } from "../selection";
import { FunctionName } from "./FunctionName";

/** The chosen function's whole name, and what one can do with it. */
export function ChosenHeading({ name, children }: { name: string; children: ComponentChildren }) {
  const { state, update, select } = usePage();
  const glob = literalGlob(name);

  return (
    <div class="chosen-heading">
      <h2>
        <FunctionName name={name} room={Infinity} />
      </h2>
      <div class="table-heading">
        {children}
        <span class="aside">
          {state.tab === "lines" ? (
            <button onClick={() => update({ tab: "calls" })}>Its callers</button>
          ) : (
            <button onClick={() => update({ tab: "lines" })}>Its lines</button>
          )}
          <button
            title="Keep only the stacks that have this function"
            disabled={state.selection.focus.length === 1 && state.selection.focus[0] === glob}
            onClick={() => select({ focus: [glob] })}
          >
            Focus
          </button>
          <button
            title="Drop the stacks that have this function"
            onClick={() =>
              update({ chosen: "", selection: { ...state.selection, ignore: [...state.selection.ignore, glob] } })
            }
          >
            Ignore
          </button>
        </span>
      </div>
    </div>
  );
}

/** The glob has matched, but only another module's function of that name. */
export function NotFound() {
  return (
    <p class="notice" role="status">
      No function of the selection has just that name. Choose one from the list.
    </p>
  );
}
