import type { About } from "../api";
import type { ViewState } from "../selection";

/** An IANA name. A host's zone that the browser does not know gives UTC, which every label then says. */
export function zoneName(choice: ViewState["zone"], about: About): string {
  try {
    const timeZone = { local: undefined, host: about.zone ?? "UTC", utc: "UTC" }[choice];
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return "UTC";
  }
}

/** What was typed, as tracectl takes it. A time of day is meant in the page's zone, which need not be the host's. */
export function typedTime(text: string, zone: string): string | undefined {
  const time = text.trim();
  const whole = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d(?:\.\d+)?) (UTC|[+-]\d\d:\d\d)$/.exec(time);
  if (whole) return `${whole[1]}T${whole[2]}${whole[3]?.replace("UTC", "Z")}`;
  return /(^\d{4}-\d\d-\d\d|^today|^yesterday|(^|[ T])\d\d?:\d\d(:[\d.]+)?)$/.test(time)
    ? `${time} ${zone}`
    : time || undefined;
}
