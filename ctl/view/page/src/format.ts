// Times, values and names as text. A time is RFC 3339, or "@SECONDS" on a clock that has no date.
import type { Measure } from "./api";
import type { TimeWindow } from "./selection";

/** Shows the characters that turn text round, or make two names look alike, as tracectl does. */
export function visible(name: string): string {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) =>
    Array.from(new TextEncoder().encode(hidden), (byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join(""),
  );
}

export function hasDate(time: string): boolean {
  return !time.startsWith("@");
}

function splitTime(time: string): { seconds: number; fraction: string } {
  const whole = time.replace(/\.\d+/, "");
  return {
    seconds: hasDate(time) ? Date.parse(whole) / 1e3 : Number(whole.slice(1)),
    fraction: /\.(\d+)/.exec(time)?.[1] ?? "",
  };
}

export function timeToNs(time: string): bigint {
  const { seconds, fraction } = splitTime(time);
  return BigInt(seconds) * 1_000_000_000n + BigInt(fraction.padEnd(9, "0").slice(0, 9));
}

/** The time as tracectl takes it, on the same clock as `like`. */
export function nsToTime(ns: bigint, like: string): string {
  const positive = ns < 0n ? 0n : ns;
  const seconds = Number(positive / 1_000_000_000n);
  const fraction = `.${String(positive % 1_000_000_000n).padStart(9, "0")}`.replace(/\.?(000)+$/, "");
  return hasDate(like) ? `${new Date(seconds * 1e3).toISOString().slice(0, 19)}${fraction}Z` : `@${seconds}${fraction}`;
}

/** For drawing: milliseconds, good to a microsecond. */
export function timeToMs(time: string): number {
  return Number(timeToNs(time) / 1000n) / 1e3;
}

export function msToTime(ms: number, like: string): string {
  return nsToTime(BigInt(Math.round(ms * 1e3)) * 1000n, like);
}

export function lengthNs(window: TimeWindow): number {
  return Number(timeToNs(window.until) - timeToNs(window.since));
}

const calendars = new Map<string, Intl.DateTimeFormat>();

/** `offset` reads "UTC" or "+05:30", and `clock` has every digit that the time has. */
export function timeParts(time: string, zone: string): { date: string; clock: string; offset: string } {
  const { seconds, fraction } = splitTime(time);
  const tail = `.${fraction.padEnd(9, "0")}`.replace(/\.?(000)+$/, "");
  if (!hasDate(time)) return { date: "", clock: `@${seconds}${tail}`, offset: "" };

  const calendar =
    calendars.get(zone) ??
    new Intl.DateTimeFormat("en", {
      timeZone: zone,
      timeZoneName: "longOffset",
      hourCycle: "h23",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
    });
  calendars.set(zone, calendar);
  const part = Object.fromEntries(calendar.formatToParts(seconds * 1e3).map(({ type, value }) => [type, value]));
  return {
    date: `${part.year}-${part.month}-${part.day}`,
    clock: `${part.hour}:${part.minute}:${part.second}${tail}`,
    offset: part.timeZoneName?.replace(/^GMT(\+00:00)?/, "") || "UTC",
  };
}

/** "2026-12-25 03:10:00.250 +01:00", which tracectl takes back. */
export function formatTime(time: string, zone: string): string {
  const { date, clock, offset } = timeParts(time, zone);
  return `${date} ${clock} ${offset}`.trim();
}

/** Gives the date and the zone once where both ends share them. */
export function formatWindow({ since, until }: TimeWindow, zone: string): string {
  const [from, to] = [timeParts(since, zone), timeParts(until, zone)];
  return [
    from.date,
    from.clock,
    from.offset !== to.offset && from.offset,
    "to",
    from.date !== to.date && to.date,
    to.clock,
    to.offset,
  ]
    .filter(Boolean)
    .join(" ");
}

/** As printf's "%.3g". */
function threeDigits(value: number): number {
  return value && Number(fixed(value, Math.max(2 - Math.floor(Math.log10(Math.abs(value))), 0)));
}

const LONG_SPANS = [
  [86400, "d", 3600, "h"],
  [3600, "h", 60, "min"],
  [60, "min", 1, "s"],
] as const;

/** As tracectl's text has it: "1.25ms", "59.9s", "1min 30s". */
export function formatDuration(ns: number): string {
  if (ns < 0) return `-${formatDuration(-ns)}`;
  const seconds = Math.floor(ns / 1e9);
  const span = LONG_SPANS.find(([size]) => seconds >= size);
  if (!span) return ns >= 999.5e6 ? `${threeDigits(ns / 1e9)}s` : `${threeDigits(ns / 1e6)}ms`;

  const [size, unit, minorSize, minorUnit] = span;
  const minor = Math.floor((seconds % size) / minorSize);
  return `${Math.floor(seconds / size)}${unit}${minor > 0 ? ` ${minor}${minorUnit}` : ""}`;
}

/** As tracectl's text has it: "512 B", "20.0 MiB". */
export function formatSize(bytes: number): string {
  const power = [4, 3, 2, 1].find((power) => Math.abs(bytes) >= 1024 ** power) ?? 0;
  return `${fixed(bytes / 1024 ** power, power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function formatCount(count: number): string {
  return count.toLocaleString("en");
}

export function formatValue(value: number, unit: string): string {
  if (unit === "nanoseconds") return formatDuration(value);
  if (unit === "bytes") return formatSize(value);
  return unit === "count" ? formatCount(value) : `${formatCount(value)} ${visible(unit)}`;
}

/** As `toFixed`, but an exact tie goes to the even digit, as in tracectl's text. */
export function fixed(value: number, digits: number): string {
  const size = Math.abs(value);
  const roundsDown = (size * 2 ** (digits + 1)) % 2 === 1 && Math.floor(size * 10 ** digits) % 2 === 0;
  return (roundsDown ? value * (1 - 2 ** -50) : value).toFixed(digits);
}

export function formatShare(part: number, whole: number): string {
  return `${fixed(whole > 0 ? Math.min((100 * part) / whole, 100) : 0, 1)}%`;
}

/** Whether a value's text has the unit in it, and so does not tell what is measured. */
export function isScaled(unit: string): boolean {
  return unit === "nanoseconds" || unit === "bytes";
}

const MEMORY_NAMES = new Map([
  ["growth", "memory growth"],
  ["allocated", "allocated memory"],
  ["live", "live memory"],
  ["resident", "resident memory"],
]);

/** What the values are of, as in "CPU time". */
export function measureName({ unit, time, measure }: Measure): string {
  if (time) return `${time === "cpu" ? "CPU" : time} time`;
  if (!isScaled(unit)) return visible(unit);
  if (!measure || measure === "units") return unit === "bytes" ? unit : "time";
  return (unit === "bytes" ? MEMORY_NAMES.get(measure) : undefined) ?? visible(measure);
}

/** A rate's figure, as `diff` prints it: milliseconds, bytes with their unit, or a count. */
export function formatRate(rate: number, unit: string): string {
  if (unit === "bytes") return formatSize(Math.round(rate));
  if (unit === "nanoseconds") return fixed(rate / 1e6, 1);
  return fixed(rate, rate > 0 && rate < 0.1 ? Math.min(1 - Math.floor(Math.log10(rate)), 9) : 1);
}
