// Tells whether a live page may move on to newer samples now.

let holds = 0;

/** Keeps the page still until the function that it returns is called. */
export function holdRefresh(): () => void {
  let released = false;
  holds++;
  return () => {
    if (!released) holds--;
    released = true;
  };
}

export function isRefreshHeld(): boolean {
  return holds > 0;
}
