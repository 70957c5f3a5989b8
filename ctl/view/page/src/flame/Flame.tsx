// The flame graph of everything selected, or of its change from a base.
import { useMemo, useState } from "preact/hooks";
import { useQuery } from "../api";
import { measureName, visible } from "../format";
import { usePage } from "../page";
import { Pane } from "../Pane";
import type { ViewState } from "../selection";
import { actionsOf } from "./actions";
import { Chosen, Legend, Matched } from "./Bar";
import { type Bookmark, bookmarkOf, findSpot } from "./bookmark";
import { Graph } from "./Graph";
import { nextMatch, search } from "./search";
import { buildTree, type FlameResult, ROOT, type Spot } from "./tree";
import "./flame.css";

const GROUPINGS: Record<ViewState["flameBy"], string> = {
  program: "By program",
  process: "By process",
  thread: "By thread",
  unit: "By unit",
  container: "By container",
  host: "By host",
  all: "All merged",
};
const WHOLE: Spot = { box: ROOT };

export function Flame() {
  const page = usePage();
  const { state, args, baseArgs, update } = page;
  const query = useQuery<FlameResult>(baseArgs ? "change-flame" : "flame", {
    ...args,
    ...baseArgs,
    by: state.flameBy === "program" ? undefined : state.flameBy,
  });
  const tree = useMemo(() => query.result && buildTree(query.result), [query.result]);
  const found = useMemo(() => tree && search(tree, state.search), [tree, state.search]);

  const zoomKey = JSON.stringify(state.zoom);
  const zoom = useMemo(() => tree && findSpot(tree, JSON.parse(zoomKey) as Bookmark), [tree, zoomKey]);
  // The cursor is on the zoomed box until it is moved.
  const [moved, setMoved] = useState<{ zoomKey: string; to: Bookmark }>();
  const movedTo = useMemo(
    () => (tree && moved?.zoomKey === zoomKey ? findSpot(tree, moved.to) : undefined),
    [tree, moved, zoomKey],
  );
  const cursor = movedTo ?? zoom ?? WHOLE;
  const zoomTo = (bookmark: Bookmark) => {
    setMoved(undefined);
    update({ zoom: bookmark });
  };

  const tools = (
    <>
      <select
        aria-label="Group the flame graph"
        value={state.flameBy}
        onChange={(event) => update({ flameBy: event.currentTarget.value as ViewState["flameBy"], zoom: [] })}
      >
        {Object.entries(GROUPINGS).map(([by, label]) => (
          <option key={by} value={by}>
            {label}
          </option>
        ))}
      </select>
      <button aria-disabled={state.zoom.length === 0} title="Show the whole graph (Escape)" onClick={() => zoomTo([])}>
        Reset zoom
      </button>
      {tree && <Chosen tree={tree} spot={cursor} actions={actionsOf(page, tree, cursor)} />}
      {tree && found && <Matched tree={tree} found={found} />}
      {tree && found && found.outermost.length > 0 && (
        <button
          title="Zoom to each matching box in turn, the widest first"
          onClick={() => zoomTo(bookmarkOf(tree, { box: nextMatch(tree, found, zoom?.box ?? ROOT) ?? ROOT }))}
        >
          Next match
        </button>
      )}
      {tree?.change && <Legend knowsNoise={tree.change.knowsNoise} />}
    </>
  );

  return (
    <Pane label="Flame graph" class={baseArgs ? "flame compared" : "flame"} query={query} tools={tools}>
      {() =>
        tree &&
        (tree.width[ROOT] === 0 ? (
          <p class="notice">
            The selected samples have no {measureName(tree.measure)}, so there is nothing to draw. Choose another window
            or kind of value.
          </p>
        ) : (
          <>
            {!zoom && (
              <p class="flame-lost muted" role="status">
                The zoomed call of {visible(state.zoom[0] ?? "")} is not in this selection, so the whole graph is shown.
              </p>
            )}
            <Graph
              tree={tree}
              zoom={zoom ?? WHOLE}
              zoomKey={zoomKey}
              cursor={cursor}
              found={found}
              zoomTo={(spot) => zoomTo(bookmarkOf(tree, spot))}
              moveCursor={(spot) => setMoved({ zoomKey, to: bookmarkOf(tree, spot) })}
              actionsOf={(spot) => actionsOf(page, tree, spot)}
            />
          </>
        ))
      }
    </Pane>
  );
}
