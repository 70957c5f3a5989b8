import { useEffect, useState } from "preact/hooks";
import { useQuery } from "../api";
import { formatTime } from "../format";
import { usePage } from "../page";
import type { Args, TimeWindow } from "../selection";
import { sentence } from "../shell/Problem";
import { typedTime } from "../shell/zones";

/** The form for a typed base. `diff` reads such times as "03:10" once, and the page keeps the exact ones. */
export function BaseTimes({ shown, close }: { shown: TimeWindow | undefined; close: () => void }) {
  const { args, window, zone, update } = usePage();
  const start = shown ?? window;
  const [typed, setTyped] = useState({
    since: start ? formatTime(start.since, zone) : "",
    until: start ? formatTime(start.until, zone) : "",
  });
  const [sent, setSent] = useState<Args | null>(null);
  const { state, result, error } = useQuery<{ base: Partial<TimeWindow> }>("diff", sent);
  const { since, until } = (state === "ready" && result?.base) || {};

  useEffect(() => {
    if (!sent || !since || !until) return;
    setSent(null);
    update({ base: { since, until } });
    close();
  }, [sent, since, until, update, close]);

  const submit = (event: Event) => {
    event.preventDefault();
    setSent({
      ...args,
      "base-since": typedTime(typed.since, zone),
      "base-until": typedTime(typed.until, zone),
      limit: 1,
    });
  };

  return (
    <form class="fields base-times" onSubmit={submit} aria-busy={sent !== null && state === "loading"}>
      {(["since", "until"] as const).map((end) => (
        <label key={end}>
          {end === "since" ? "From" : "To"}
          <input
            value={typed[end]}
            spellcheck={false}
            data-first={end === "since" || undefined}
            onInput={({ currentTarget }) => setTyped({ ...typed, [end]: currentTarget.value })}
          />
        </label>
      ))}
      <p class="muted">
        Any time that tracectl takes: <code>03:10</code>, <code>yesterday 23:00</code>, or <code>+30s</code> from the
        start.
      </p>
      {error && <p role="alert">{sentence(error.message)}</p>}
      <button class="primary">{sent && state === "loading" ? "Reading the base…" : "Use this base"}</button>
    </form>
  );
}
