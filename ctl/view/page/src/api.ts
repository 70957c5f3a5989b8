// Asks the server, whose every answer is the output of a tracectl command.
import { useCallback, useEffect, useState } from "preact/hooks";
import { holdRefresh, restAfter } from "./refresh";
import { type Args, type FilterFlag, toQuery } from "./selection";
import { Signal } from "./signal";
import { noteReply } from "./summary";

export { useSummary } from "./summary";

export interface About {
  kind: "daemon" | "files";
  name: string;
  inputs: string[];
  baseInputs: string[];
  selection: Record<string, string[]>;
  formats: { name: string; suffix: string }[];
  hasSpeedscope: boolean;
  zone: string | null;
}

export interface Status {
  recording: boolean;
  note?: string | null;
  oldest: string | null;
  newest: string | null;
}

/** What a weight counts. `unit` is "nanoseconds", "bytes", "count" or an input's own word. */
export interface Measure {
  unit: string;
  time?: string | null;
  /** The name of the value type, as "growth". */
  measure?: string | null;
  /** The field of an event that is summed. */
  weight?: string | null;
}

/** What the results of `report` and `timeline` share. An input without times has no window. */
export interface Summary extends Measure {
  samples: number;
  total: number;
  lost: number;
  since: string | null;
  until: string | null;
  heldNs: number;
  host: string | null;
  /** For a timeline of what is held at each moment, and never summed over time. Its `total` is a mean. */
  level?: string | null;
}

/** Something that a selection can be narrowed to. Setting the flag of `select` gives exactly that. */
export interface Choice {
  name: string;
  value: number;
  select: { flag: FilterFlag; value: string } | null;
}

/** What `report` says that a window offers. */
export interface Offer extends Summary {
  choices: Record<"programs" | "units" | "containers" | "hosts" | "threads", Choice[]> &
    Record<"times" | "memories" | "events", string[]> & {
      weights: { event: string; field: string; unit: string; isDefault: boolean }[];
    };
}

export interface Failure {
  /** With "gone", it is `tracectl view` itself that does not answer. */
  kind: "empty" | "usage" | "unreachable" | "timeout" | "failed" | "gone";
  message: string;
}

export interface Reply<Result> {
  command?: string;
  warnings: string[];
  result?: Result;
  error?: Failure;
}

/** While it loads, the route's last `result` stays, with its `command`, so that the picture does not blink. */
export interface Query<Result> extends Reply<Result> {
  state: "loading" | "ready" | "failed";
  retry: () => void;
}

const NO_CONTACT: Failure["kind"][] = ["unreachable", "gone"];

/** Set back to false once the daemon answers again, which has every query that failed ask anew. */
export const lostContact = new Signal(false);

/** Set to a route whose answers have changed, as the timeline's marks do with a new pin. */
export const outdated = new Signal("");

export function addressOf(route: string, args: Args = {}): string {
  const query = toQuery(args).toString();
  return query ? `${route}?${query}` : route;
}

/** Never rejects. `read` takes the result from a response that is a success, and is not JSON of the usual shape. */
export async function ask<Result>(
  address: string,
  options: RequestInit = {},
  read?: (response: Response) => Promise<Result>,
): Promise<Reply<Result>> {
  const release = holdRefresh();
  try {
    const response = await fetch(address, options);
    if (response.ok && read) return { warnings: [], result: await read(response) };
    const reply = (await response.json().catch(() => ({}))) as Partial<Reply<Result>>;
    if (reply.error || (response.ok && reply.result !== undefined)) return { warnings: [], ...reply };
    // Another run on the same port has another token.
    if (response.status === 403 || response.status === 404)
      return { warnings: [], error: { kind: "gone", message: "tracectl view no longer knows this address." } };
    return { warnings: [], error: { kind: "failed", message: `The answer cannot be read (HTTP ${response.status}).` } };
  } catch {
    return { warnings: [], error: { kind: "gone", message: "tracectl view does not answer." } };
  } finally {
    release();
  }
}

/** Asks again when the arguments change, and aborts the request before. With null for them, it asks nothing. */
export function useQuery<Result>(route: string, args: Args | null): Query<Result> {
  const address = args && addressOf(route, args);
  const [attempt, setAttempt] = useState(0);
  const [last, setLast] = useState<{ route: string; address: string; attempt: number; reply: Reply<Result> }>();

  useEffect(() => {
    if (address === null) return;
    const request = new AbortController();
    const startMs = performance.now();
    void ask<Result>(address, { signal: request.signal }).then((reply) => {
      if (request.signal.aborted) return;
      if (!reply.error) restAfter(performance.now() - startMs);
      setLast({ route, address, attempt, reply });
      if (reply.error && NO_CONTACT.includes(reply.error.kind)) lostContact.set(true);
      noteReply(route, address, reply);
    });
    return () => request.abort();
  }, [route, address, attempt]);

  const retry = useCallback(() => setAttempt((count) => count + 1), []);
  const failed = last?.reply.error !== undefined;
  useEffect(() => {
    const follow = (lost: boolean) => lost || retry();
    return failed ? lostContact.listen(follow) : undefined;
  }, [failed, retry]);
  useEffect(() => outdated.listen((changed) => changed === route && retry()), [route, retry]);

  if (last?.address === address && last.attempt === attempt)
    return { ...last.reply, state: last.reply.error ? "failed" : "ready", retry };
  const kept = address !== null && last?.route === route && !last.reply.error ? last.reply : { warnings: [] };
  return { ...kept, state: "loading", retry };
}
