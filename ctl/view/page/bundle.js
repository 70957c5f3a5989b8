// Bundles the page into view.js and view.css, and gathers the licences of the libraries that went into them.
// Usage: node bundle.js FOLDER
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const source = fileURLToPath(new URL(".", import.meta.url));
const folder = resolve(process.argv[2]);

// A running `tracectl view` must never serve half a file.
function replaceFile(name, content) {
  const path = join(folder, name);
  if (existsSync(path) && readFileSync(path).equals(Buffer.from(content))) return;
  const part = `${path}.${process.pid}`;
  writeFileSync(part, content);
  renameSync(part, path);
}

function licenceOf(library) {
  const { name, version } = JSON.parse(readFileSync(join(library, "package.json"), "utf8"));
  const files = readdirSync(library).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be shipped.`);
  return [`==== ${name} ${version} ====`, ...files.map((file) => readFileSync(join(library, file), "utf8"))].join(
    "\n\n",
  );
}

const { outputFiles, metafile } = await build({
  absWorkingDir: source,
  entryPoints: { view: "src/main.tsx" },
  outdir: folder,
  bundle: true,
  minify: true,
  // The oldest browsers that have all that the page uses.
  target: ["chrome114", "firefox121", "safari16.4"],
  preserveSymlinks: true,
  metafile: true,
  write: false,
}).catch(() => process.exit(1));

const libraries = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
);
const licences = [...new Set(libraries)].sort().map((library) => licenceOf(join(source, library)));

mkdirSync(folder, { recursive: true });
for (const file of outputFiles) replaceFile(basename(file.path), file.contents);
replaceFile("licences.txt", `The libraries in view.js and view.css\n\n${licences.join("\n\n")}`);
