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

type Scale = readonly (readonly [size: number, name: string])[];
const DURATIONS: Scale = [
  [86400e9, "d"],
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const SIZES: Scale = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

function scaled(value: number, scale: Scale): string {
  const [size, name] = scale.find(([size]) => Math.abs(value) >= size) ?? [1, scale.at(-1)?.[1]];
  const figure = value / size;
  return `${Math.abs(figure) >= 100 ? Math.round(figure) : Number(figure.toPrecision(3))} ${name}`;
}

export function formatDuration(ns: number): string {
  return ns === 0 ? "0 s" : scaled(ns, DURATIONS);
}

export function formatCount(count: number): string {
  return count.toLocaleString("en");
}

export function formatValue(value: number, unit: string): string {
  if (unit === "nanoseconds") return formatDuration(value);
  if (unit === "bytes") return scaled(value, SIZES);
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

/** What the values are of, as in "CPU time". */
export function measureName({ unit, time }: Measure): string {
  if (time) return `${time === "cpu" ? "CPU" : time} time`;
  return unit === "nanoseconds" ? "time" : visible(unit);
}
