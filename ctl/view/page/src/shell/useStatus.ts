import { useEffect, useState } from "preact/hooks";
import { ask, type Failure, lostContact, type Status } from "../api";

const POLL_MS = 3000;
/** The server gives up on a hung daemon sooner, so this is for a tunnel that has stalled. */
const PATIENCE_MS = 15_000;
const HUNG: Failure = { kind: "gone", message: `tracectl view has not answered for ${PATIENCE_MS / 1e3} seconds.` };

/** The daemon's state as it was last told, and why it cannot be asked now. */
export interface Contact {
  status?: Status;
  error?: Failure;
}

export function useStatus(hasDaemon: boolean): Contact {
  const [contact, setContact] = useState<Contact>({});

  useEffect(() => {
    if (!hasDaemon) return;
    const ended = new AbortController();
    let timer = 0;
    const fail = (error: Failure) => {
      lostContact.set(true);
      setContact(({ status }) => ({ status, error }));
    };
    const poll = async (evenHidden = false) => {
      if (evenHidden || !document.hidden) {
        const patience = setTimeout(() => fail(HUNG), PATIENCE_MS);
        const { result, error } = await ask<Status>("status", { signal: ended.signal });
        clearTimeout(patience);
        if (ended.signal.aborted) return;
        if (error) fail(error);
        else setContact({ status: result });
        if (!error && lostContact.value) lostContact.set(false);
      }
      timer = setTimeout(() => void poll(), POLL_MS);
    };
    void poll(true);
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [hasDaemon]);

  return contact;
}
