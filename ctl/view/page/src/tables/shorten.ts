// Makes a long name legible by folding its template arguments and parameters, the innermost first; then its namespaces.

// The brackets of an operator or an arrow open and close nothing.
const TOKEN = /operator\s?(?:<=>|<<=?|>>=?|[<>]=?|->\*?|\(\)|\[\])|[-=]>|[<([]|[>)\]]|[^<>()[\]o=-]+|./gs;
const DEEPEST_KEPT = 2;

function foldBelow(tokens: readonly string[], deepest: number): string {
  const depthsOutside: number[] = [];
  let [text, depth, before] = ["", 0, "!"];

  for (const token of tokens) {
    if ("<([".includes(token)) {
      depthsOutside.push(depth);
      if (depth <= deepest) text += token;
      // Where a name starts, brackets are part of it: Rust's `<T as Trait>::f`, and .NET's `Cart.<Total>b__0`.
      if (!/[!.:+]$/.test(before)) depth++;
    } else if (">)]".includes(token)) {
      depth = depthsOutside.pop() ?? 0;
      if (depth <= deepest) text += token;
    } else if (depth <= deepest) text += token;
    else if (depth === deepest + 1 && !text.endsWith("…")) text += "…";
    before = token;
  }
  // A bracket that is never closed would hide the rest of the name.
  return depthsOutside.length > 0 ? tokens.join("") : text;
}

/** Leaves a class and its method, and of a module that is named like a namespace, its end. */
function dropNamespaces(name: string): string {
  return name
    .replace(/^(?:[A-Za-z]+\.){2,}(?=[A-Z]\w*\.[A-Z]\w*!)/, "…")
    .replace(/(?<=^[^!]*!)(?:[\w-]+(?:\.|::|\/)){2,}(?=[\w`+[\]<>…]+(?:\.|::)[^.])/, "…");
}

/** The result is longer than `room` where folding is not enough. */
export function shorten(name: string, room: number): string {
  let text = name;
  for (let deepest = DEEPEST_KEPT; deepest >= 0 && text.length > room; deepest--)
    text = foldBelow(name.match(TOKEN) ?? [], deepest);
  return text.length > room ? dropNamespaces(text) : text;
}
