// What stands in the line above the graph: the box under the cursor, the search's share, and the meaning of the colours.
import { useDark } from "../colours";
import type { Action } from "./actions";
import { FigureList } from "./FigureList";
import { figuresOf, titleOf, totalsOf } from "./figures";
import { changeColour } from "./paint";
import type { Found } from "./search";
import type { Spot, Tree } from "./tree";

export function Chosen({ tree, spot, actions }: { tree: Tree; spot: Spot; actions: Action[] }) {
  const title = titleOf(tree, spot);
  const figures = figuresOf(tree, spot);
  return (
    <div class="flame-chosen" role="group" aria-label="Chosen box">
      <b title={title}>{title}</b>
      <FigureList figures={tree.change ? figures.slice(0, 3) : figures} />
      {actions.map(({ label, hint, key, run }) => (
        <button key={label} title={`${hint} (${key})`} onClick={run}>
          {label}
        </button>
      ))}
    </div>
  );
}

export function Matched({ tree, found }: { tree: Tree; found: Found }) {
  const figure = totalsOf(tree, found.outermost).at(-1);
  return (
    <div class="flame-matched" role="status" title="All stacks that have a matching function, each counted once">
      {figure && found.outermost.length > 0 ? (
        <FigureList figures={[{ ...figure, label: "Matched" }]} />
      ) : (
        "No function matches"
      )}
    </div>
  );
}

export function Legend({ knowsNoise }: { knowsNoise: boolean }) {
  const dark = useDark();
  const meanings = [
    [-0.8, "less"],
    [0, knowsNoise ? "within noise" : "same"],
    [0.8, "more"],
  ] as const;
  return (
    <ul
      class="flame-legend"
      aria-label="Colours"
      title="Each stack is as wide as its larger side, so what is gone still shows"
    >
      {meanings.map(([change, meaning]) => (
        <li key={meaning} style={{ background: changeColour(change, dark) }}>
          {meaning}
        </li>
      ))}
    </ul>
  );
}
