import type { Report } from "./report";

/** How much of the stacks is whole and named, and what would help. */
export function Quality({ lines: [first, ...rest] }: { lines: Report["qualityText"] }) {
  const hints = rest.filter(({ label }) => label === "Hint").length;
  const finding = (
    <>
      Quality: <span data-quality>{first?.text}</span>
    </>
  );

  if (hints === 0) return <p class="table-note">{finding}</p>;
  return (
    <details class="table-note">
      <summary>
        {finding}. <strong>{hints === 1 ? "1 hint" : `${hints} hints`}</strong>
      </summary>
      <ul aria-label="Hints">
        {rest.map(({ label, text }) => (
          <li key={text} class={label ? "hint" : undefined}>
            {text}
          </li>
        ))}
      </ul>
    </details>
  );
}
