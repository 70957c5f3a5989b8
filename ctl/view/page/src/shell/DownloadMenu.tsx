import { useEffect, useState } from "preact/hooks";
import { addressOf, ask, type Reply, useSummary } from "../api";
import { usePage } from "../page";
import { Menu } from "./Menu";
import { sentence } from "./Problem";
import { useShownWarnings } from "./Warnings";

const USES: Record<string, string> = {
  speedscope: "for speedscope",
  html: "a page that needs no server",
  svg: "a flame graph to share",
  pprof: "for go tool pprof and Pyroscope",
  chromium: "for Perfetto",
  nettrace: "for PerfView, and for tracectl again",
  folded: "one stack a line",
};
/** What `diff -o` writes. */
const CHANGE_FORMATS = ["svg", "html", "pprof", "folded"];
const GROUPS = ["program", "process", "thread", "unit", "container", "host", "all"];
/** The browser has long since begun to save the file. */
const KEEP_BLOB_MS = 60_000;

async function save(response: Response): Promise<string> {
  const link = document.createElement("a");
  link.download = /filename="([^"]*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "profile";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_BLOB_MS);
  return link.download;
}

/** The result is the file's name. Its warnings are known only once all of it is written. */
async function download(address: string, options: RequestInit): Promise<Reply<string>> {
  const reply = await ask(address, options, save);
  if (reply.result === undefined) return reply;
  const { result } = await ask<string[]>(addressOf("download-warnings", { file: reply.result }), options);
  return { ...reply, warnings: result ?? ["its warnings cannot be had. The terminal of tracectl view has them."] };
}

interface Download {
  start: (address: string) => void;
  isBusy: boolean;
  reply: Reply<string> | undefined;
}

/** The page fetches the file itself, as a plain link could not say why there is none. */
function useDownload(selection: string): Download {
  const [wanted, setWanted] = useState<{ address: string; selection: string }>();
  const [reply, setReply] = useState<Reply<string>>();
  const shown = useShownWarnings();
  const ownReply = reply && { ...reply, warnings: reply.warnings.filter((warning) => !shown.includes(warning)) };

  useEffect(() => {
    if (!wanted) return;
    const request = new AbortController();
    setReply(undefined);
    void download(wanted.address, { signal: request.signal }).then((one) => request.signal.aborted || setReply(one));
    return () => request.abort();
  }, [wanted]);

  return {
    start: (address) => setWanted({ address, selection }),
    isBusy: wanted !== undefined && !reply,
    reply: wanted?.selection === selection ? ownReply : undefined,
  };
}

function Formats({ start, isBusy, reply }: Download) {
  const { about, args, baseArgs } = usePage();
  const [by, setBy] = useState("");
  // Perfetto would show bytes as time.
  const isBytes = useSummary(args).summary?.unit === "bytes";
  const formats = about.formats.filter(({ name }) => !isBytes || name !== "chromium");
  const link = (address: string, name: string, use: string | undefined) => (
    <a
      key={address}
      href={address}
      onClick={(event) => {
        event.preventDefault();
        start(address);
      }}
    >
      {name} <span class="muted">{use}</span>
    </a>
  );

  return (
    <div class="download-panel">
      <div class="options" role="group" aria-label="The selection">
        {formats.map(({ name }) =>
          link(addressOf("download", { ...args, format: name, by: by || undefined }), name, USES[name]),
        )}
      </div>
      <label class="row">
        Group by
        <select value={by} onChange={({ currentTarget }) => setBy(currentTarget.value)}>
          <option value="">the format's default</option>
          {GROUPS.map((group) => (
            <option key={group}>{group}</option>
          ))}
        </select>
      </label>
      {baseArgs && (
        <div class="options" role="group" aria-label="The comparison">
          <h2>The comparison</h2>
          {CHANGE_FORMATS.filter((format) => about.formats.some(({ name }) => name === format)).map((format) =>
            link(addressOf("change-download", { ...args, ...baseArgs, format }), format, USES[format]),
          )}
        </div>
      )}
      {(isBusy || reply) && (
        <p role="status" aria-busy={isBusy} class={reply?.error ? "danger" : "muted"}>
          {reply?.error ? sentence(reply.error.message) : reply ? `Saved ${reply.result}` : "Writing the file…"}
        </p>
      )}
      {reply && reply.warnings.length > 0 && (
        <ul class="warnings" aria-label="The file's warnings" tabIndex={0}>
          {reply.warnings.map((warning) => (
            <li key={warning}>{warning}</li>
          ))}
        </ul>
      )}
    </div>
  );
}

function labelOf({ isBusy, reply }: Download): string {
  if (isBusy) return "Downloading…";
  if (reply?.error) return "Download failed";
  return reply?.warnings.length ? "Download ⚠" : "Download";
}

export function DownloadMenu() {
  const { args, baseArgs } = usePage();
  const latest = useDownload(addressOf("", { ...args, ...baseArgs }));
  return (
    <Menu name="Download" class="opens" label={labelOf(latest)}>
      {() => <Formats {...latest} />}
    </Menu>
  );
}

export function SpeedscopeLink() {
  const { about, args } = usePage();
  if (!about.hasSpeedscope)
    return (
      <button disabled title="This build has no speedscope. Download the profile, and open it there.">
        speedscope
      </button>
    );

  // One profile, or speedscope would open on the biggest program alone.
  const profile = new URL(addressOf("download", { ...args, format: "speedscope", by: "all" }), location.href);
  const address = `speedscope/index.html#profileURL=${encodeURIComponent(profile.href)}&view=left-heavy`;
  return (
    <a class="button" href={address} target="_blank" title="Open this selection in speedscope, in a new tab">
      speedscope
    </a>
  );
}
