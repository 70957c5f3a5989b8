import { formatShare } from "../format";
import { describeWeight, formatWeight, type Report } from "./report";

/** What the shares are of. */
export function TotalsLine({ report }: { report: Report }) {
  const before = report.beforeFocus?.value ?? 0;
  return (
    <span data-value={report.total} data-samples={report.samples}>
      {describeWeight(report)}
      {before > 0 && (
        <span class="muted" data-value={before}>
          . These stacks have {formatShare(report.total, before)} of the {formatWeight(before, report)} that all have.
          The shares are of them alone.
        </span>
      )}
    </span>
  );
}
