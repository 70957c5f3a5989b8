import { Menu } from "./Menu";
import { useKeys } from "./useKeys";

const KEYS: Record<string, [keys: string, action: string][]> = {
  Anywhere: [
    ["1 2 3 4 5", "go to that tab"],
    ["/", "search the functions"],
    ["Alt+←", "undo the last change, as the browser's Back"],
    ["?", "show this help"],
  ],
  "In the timeline": [
    ["← →", "move; with Shift, mark a window"],
    ["Enter", "show what is marked; with Shift, compare with it"],
    ["-", "zoom out, as a double click does"],
    ["[ ]", "go earlier or later"],
  ],
  "In the flame graph": [
    ["← → ↑ ↓", "move among the frames"],
    ["Enter", "zoom in; Backspace and Escape zoom out"],
    ["c l", "show the function's callers, or its lines"],
    ["f i", "keep only its stacks, or leave them out"],
  ],
  "In a table": [
    ["↑ ↓", "move among the rows"],
    ["Enter", "open the function"],
  ],
};

export function HelpMenu() {
  useKeys((key) => {
    if (key === "?") document.getElementById("help")?.click();
    return key === "?";
  });
  return (
    <Menu name="Help" id="help" class="quiet" buttonName="Help and keys" label="?">
      {() => (
        <div class="help-panel">
          <p>
            Drag over the timeline to choose a window; the rest of the page follows. The address holds all that you see,
            and under each part is the command that gives its figures.
          </p>
          {Object.entries(KEYS).map(([place, rows]) => (
            <section key={place}>
              <h2>{place}</h2>
              <dl>
                {rows.map(([keys, action]) => (
                  <div key={keys}>
                    <dt>
                      {keys.split(" ").map((key) => (
                        <kbd key={key}>{key}</kbd>
                      ))}
                    </dt>
                    <dd>{action}</dd>
                  </div>
                ))}
              </dl>
            </section>
          ))}
          <a href="licences.txt" target="_blank">
            Licences of the libraries
          </a>
        </div>
      )}
    </Menu>
  );
}
