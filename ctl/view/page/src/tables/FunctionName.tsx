import { visible } from "../format";
import { usePage } from "../page";
import { shorten } from "./shorten";

/** A line that is too long then breaks between a name's parts. */
function withBreaks(text: string) {
  return text.split(/(?<=!|::|\w\.(?=[A-Z]))/).map((piece, index) => [index > 0 && <wbr />, piece]);
}

function Marked({ text }: { text: string }) {
  const sought = usePage().state.search.toLowerCase();
  const moduleEnd = text.indexOf("!") + 1;
  const start = sought ? text.toLowerCase().indexOf(sought) : -1;
  const end = start < 0 ? start : start + sought.length;

  const part = (from: number, to: number) => {
    const clamp = (index: number) => Math.min(Math.max(index, from), to);
    const found = text.slice(clamp(start), clamp(end));
    return [
      withBreaks(text.slice(from, clamp(start))),
      found && <mark>{found}</mark>,
      withBreaks(text.slice(clamp(end), to)),
    ];
  };
  return (
    <>
      <span class="muted">{part(0, moduleEnd)}</span>
      {part(moduleEnd, text.length)}
    </>
  );
}

/** A name of more than `room` characters is folded, except in its tooltip and in the row that the keyboard is on. */
export function FunctionName({ name, room }: { name: string; room: number }) {
  const whole = visible(name);
  const short = shorten(whole, room);
  return (
    <span class="function-name" title={whole}>
      {short !== whole && (
        <span class="folded" aria-hidden="true">
          <Marked text={short} />
        </span>
      )}
      <span class="whole">
        <Marked text={whole} />
      </span>
    </span>
  );
}
