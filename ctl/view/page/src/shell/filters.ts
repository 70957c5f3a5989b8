import { FILTER_FLAGS, type FilterFlag, type Selection } from "../selection";

export const NO_FILTERS: Partial<Selection> = {
  ...Object.fromEntries(FILTER_FLAGS.map((flag) => [flag, []])),
  pin: undefined,
};

export function hasFilters(selection: Selection): boolean {
  return selection.pin !== undefined || FILTER_FLAGS.some((flag) => selection[flag].length > 0);
}

/** What a chip says of a flag's value. */
export function describeFilter(flag: FilterFlag, value: string): { kind: string; text: string } {
  const [, group, name] = (flag === "only" && /^([^=]*)=(.*)$/s.exec(value)) || [];
  return group === undefined ? { kind: flag, text: value } : { kind: group, text: name || "(none)" };
}
