import type { Failure } from "../api";

export function Problem({ error, retry }: { error: Failure; retry: () => void }) {
  return (
    <div class="notice" role="alert">
      <p>{error.message}</p>
      <button onClick={retry}>Try again</button>
    </div>
  );
}
