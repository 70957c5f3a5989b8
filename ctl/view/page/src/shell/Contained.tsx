import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Problem } from "./Problem";

/** A fault in one part leaves the others working. */
export function Contained({ children }: { children: ComponentChildren }) {
  const [fault, reset] = useErrorBoundary(reportError) as [unknown, () => void];
  if (!fault) return <>{children}</>;
  const message = `The page failed to draw this part. ${fault instanceof Error ? fault.message : ""}`;
  return <Problem error={{ kind: "failed", message }} retry={reset} />;
}
