import type { Figure } from "./figures";

export function FigureList({ figures }: { figures: (Figure | undefined)[] }) {
  return (
    <dl class="flame-figures">
      {figures.map(
        (figure) =>
          figure && (
            <div key={figure.label}>
              <dt>{figure.label}</dt>
              <dd class="figure" data-figure={figure.label} data-value={figure.value}>
                {figure.text}
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}
