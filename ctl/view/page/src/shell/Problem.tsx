import { useContext } from "preact/hooks";
import type { Failure } from "../api";
import { measureName } from "../format";
import { type Page, PageContext } from "../page";
import { hasKind, USUAL_KIND } from "../selection";
import { hasFilters, NO_FILTERS } from "./filters";

const HEADINGS: Record<Failure["kind"], string> = {
  empty: "Nothing to show for this selection",
  usage: "tracectl does not take this selection",
  unreachable: "The daemon cannot be reached",
  timeout: "No answer came in time",
  failed: "This could not be read",
  gone: "The connection is lost",
};

export const REMEDIES: Partial<Record<Failure["kind"], string>> = {
  unreachable: "The page carries on once the daemon is back.",
  gone: "Check the SSH tunnel, if there is one; or start tracectl view again, and open its new address.",
};

/** How `diff` says it to a user of the command line. */
const BASE_ADVICE = /Choose one with --base-since.*/s;
const WAITS_ADVICE = "--time wall";
const MEMORY_ADVICE = /--memory (growth|allocated|live)\b/;

/** The ways out of a selection that gives nothing. */
function Widen({ page: { state, select, setWindow }, message }: { page: Page; message: string }) {
  const { since, until, last } = state.selection;
  const memory = MEMORY_ADVICE.exec(message)?.[1];
  return (
    <>
      {hasFilters(state.selection) && <button onClick={() => select(NO_FILTERS)}>Remove the filters</button>}
      {(since ?? until ?? last) && <button onClick={() => setWindow(undefined)}>Show all times</button>}
      {message.includes(WAITS_ADVICE) && (
        <button onClick={() => select({ ...USUAL_KIND, time: "wall" })}>Show wall time</button>
      )}
      {memory && memory !== state.selection.memory && (
        <button onClick={() => select({ ...USUAL_KIND, memory })}>
          Show {measureName({ unit: "bytes", measure: memory })}
        </button>
      )}
      {hasKind(state.selection) && <button onClick={() => select(USUAL_KIND)}>Show the usual kind of value</button>}
    </>
  );
}

/** tracectl's messages follow its name, so they start small. A file's or a program's name keeps its case. */
const FIRST_WORD = /^(?:no|the|there|this|that|a|an|cannot|can't|nothing|none) /;

/** One of tracectl's messages, with what it has between backticks as code. */
export function sentence(message: string) {
  const text = message.replace(FIRST_WORD, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return text.split(/`([^`]+)`/).map((piece, index) => (index % 2 === 1 ? <code key={index}>{piece}</code> : piece));
}

export function Problem({ error: { kind, message }, retry }: { error: Failure; retry?: () => void }) {
  const page = useContext(PageContext);
  const isOfBase = message.startsWith("the base:") || BASE_ADVICE.test(message);
  const isOfSelection = kind === "empty" || kind === "usage";
  return (
    <div class="notice" role="alert" data-kind={kind}>
      <h2>
        {isOfBase && (isOfSelection || BASE_ADVICE.test(message)) ? "There is nothing to compare with" : HEADINGS[kind]}
      </h2>
      <p>
        {sentence(message.replace(BASE_ADVICE, "Choose another base above, or a window that has samples before it."))}{" "}
        {REMEDIES[kind]}
      </p>
      <div class="notice-actions">
        {page && !isOfBase && (isOfSelection || kind === "failed") && <Widen page={page} message={message} />}
        {retry && !isOfSelection && <button onClick={retry}>Try again</button>}
      </div>
    </div>
  );
}
