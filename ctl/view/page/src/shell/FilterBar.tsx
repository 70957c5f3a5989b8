import { visible } from "../format";
import { usePage } from "../page";
import { FILTER_FLAGS } from "../selection";
import { FilterPanel } from "./FilterPanel";
import { describeFilter, NO_FILTERS } from "./filters";
import { Menu } from "./Menu";

/** Each filter in force as a chip, which a click takes away. */
export function FilterBar() {
  const { state, select, removeFilter } = usePage();
  const { pin, native } = state.selection;
  const chips = [
    ...(pin === undefined ? [] : [{ kind: "pin", text: pin, remove: () => select({ pin: undefined }) }]),
    ...FILTER_FLAGS.flatMap((flag) =>
      state.selection[flag].map((value) => ({
        ...describeFilter(flag, value),
        remove: () => removeFilter(flag, value),
      })),
    ),
    ...(native ? [{ kind: "frames", text: "native", remove: () => select({ native: false }) }] : []),
  ];
  // The button that had the focus is about to go.
  const andRefocus = (action: () => void) => () => {
    document.getElementById("filter")?.focus();
    action();
  };

  return (
    <>
      <Menu name="Filters" id="filter" class="opens" label="Filter">
        {(close) => <FilterPanel close={close} />}
      </Menu>
      <ul class="chips" aria-label="Filters in force">
        {chips.map(({ kind, text, remove }) => (
          <li key={`${kind} ${text}`} class="chip" title={`${kind}: ${visible(text)}`}>
            <span>
              <span class="muted">{kind}:</span> {visible(text)}
            </span>
            <button aria-label={`Remove ${kind}: ${visible(text)}`} onClick={andRefocus(remove)} />
          </li>
        ))}
      </ul>
      {chips.length > 1 && (
        <button class="quiet muted" onClick={andRefocus(() => select({ ...NO_FILTERS, native: false }))}>
          Clear all
        </button>
      )}
    </>
  );
}
