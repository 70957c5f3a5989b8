import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { usePage } from "../page";
import { toAddress } from "../selection";
import { Problem } from "./Problem";

/** A fault in one part leaves the others working, and is forgotten once something else is to be shown. */
export function Contained({ children }: { children: ComponentChildren }) {
  const [fault, reset] = useErrorBoundary((error) => reportError(error)) as [unknown, () => void];
  const address = toAddress(usePage().state);
  const forget = useRef<() => void>();
  forget.current = fault ? reset : undefined;
  useEffect(() => forget.current?.(), [address]);

  if (!fault) return <>{children}</>;
  const message = `The page failed to draw this part. ${fault instanceof Error ? fault.message : ""}`;
  return <Problem error={{ kind: "failed", message }} retry={reset} />;
}
