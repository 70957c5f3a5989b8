// Tells whether a live page may move on to newer samples now. It runs on a production host, so it is in no hurry.

/** After a request, the page rests this many times as long as the request took. */
const REST_FACTOR = 10;
const REST_AFTER_INPUT_MS = 3000;

let holds = 0;
let restUntilMs = 0;

/** Keeps the page still until the function that it returns is called. */
export function holdRefresh(): () => void {
  let released = false;
  holds++;
  return () => {
    if (!released) holds--;
    released = true;
  };
}

function rest(ms: number): void {
  restUntilMs = Math.max(restUntilMs, performance.now() + ms);
}

export function restAfter(requestMs: number): void {
  rest(REST_FACTOR * requestMs);
}

/** What the last window cost says nothing of the next. */
export function endRest(): void {
  restUntilMs = 0;
}

for (const type of ["keydown", "pointerdown", "wheel"])
  addEventListener(type, () => rest(REST_AFTER_INPUT_MS), { capture: true, passive: true });

export function isRefreshHeld(): boolean {
  return holds > 0 || document.hidden || performance.now() < restUntilMs;
}
