import { useState } from "preact/hooks";
import { visible } from "../format";

/** The command whose output a pane shows. */
export function Command({ command }: { command: string | undefined }) {
  const [copied, setCopied] = useState<string>();
  const copy = (text: string) => void navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <div class="command">
      {command && (
        <>
          <code title={visible(command)} data-command>
            {visible(command)}
          </code>
          <button class="quiet" aria-label="Copy the command" onClick={() => copy(command)}>
            {copied === command ? "Copied" : "Copy"}
          </button>
        </>
      )}
    </div>
  );
}
