// Usage: node build.js SHARE
// Stages the site in SHARE/playground. Its two folders are named after their contents, so that a
// browser may keep them for ever and never mixes two releases.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";
import { createTar } from "nanotar";

const share = resolve(process.argv[2]);
const sysroot = join(share, "sysroot");
const python = join(share, "python");
const site = join(share, "playground");
const read = (path) => fs.readFileSync(path, "utf8");
process.chdir(import.meta.dirname);

function filesIn(folder) {
  const names = fs.readdirSync(folder, { recursive: true }).sort();
  return names.filter((name) => fs.statSync(join(folder, name)).isFile());
}

function write(path, contents) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, contents);
}

/** Not `.gz`, which some hosts would declare as an encoding for the browser to undo. */
const pack = (path, contents) => [`${path}.gzipped`, gzipSync(contents)];

const digest = (parts) =>
  parts
    .reduce((sum, part) => sum.update(part), createHash("sha256"))
    .digest("hex")
    .slice(0, 12);

/** Packs the Python interpreters unless they are there or not built, and gives their folder. */
function stagePython() {
  if (!fs.existsSync(join(python, "MPI.pyi"))) return "";
  const files = ["python.wasm", "python-threads.wasm"].map((it) => [
    it,
    fs.readFileSync(join(python, it)),
  ]);
  const folder = `python-${digest(files.flat())}`;
  const staged = join(site, folder);
  if (!fs.existsSync(staged)) {
    for (const [name, contents] of files) write(...pack(join(`${staged}.part`, name), contents));
    fs.renameSync(`${staged}.part`, staged);
  }
  return folder;
}

/** From mpi4py's own description of its module. The communicators' methods come first, and win. */
function mpi4pyNames() {
  const stub = PYTHON_FOLDER ? read(join(python, "MPI.pyi")) : "";
  const names = (text, indent) => {
    const found = text.matchAll(
      new RegExp(`^${indent}(?:def |class )?([A-Za-z]\\w*)(?:(\\(.*\\)) ->|[:(])`, "gm"),
    );
    const shown = (parameters = "") =>
      parameters.replace(/: (?:[^,=[\]]|\[.*?\]+)+?(?= =|,|\)$)|\b(self|cls)\b,? ?/g, "");
    return Object.fromEntries(
      Array.from(found, ([, name, parameters]) => [name, shown(parameters)]).reverse(),
    );
  };
  const members = stub.slice(stub.indexOf("class Comm:")) + stub;
  return { module: names(stub, ""), members: names(members, "    ") };
}

/** Packs the compiler and our sysroot unless they are there, and clears the site of all but those and Python. */
function stageClang() {
  const from = "../node_modules/@yowasp/clang";
  const { version } = JSON.parse(read(`${from}/package.json`));
  const contents = filesIn(sysroot).map((file) => fs.readFileSync(join(sysroot, file)));
  const folder = `clang-${version}-${digest(contents)}`;
  fs.mkdirSync(site, { recursive: true });
  for (const stale of fs.readdirSync(site).filter((it) => it !== folder && it !== PYTHON_FOLDER)) {
    fs.rmSync(join(site, stale), { recursive: true });
  }
  const staged = join(site, folder);
  if (!fs.existsSync(staged)) {
    for (const file of filesIn(`${from}/gen`).filter((it) => it.endsWith(".wasm"))) {
      write(...pack(join(`${staged}.part`, file), fs.readFileSync(`${from}/gen/${file}`)));
    }
    // The package loads its own sysroot under this name.
    const entries = fs.readdirSync(sysroot, { recursive: true }).sort();
    const resources = createTar(
      entries.map((name) => {
        const path = join(sysroot, name);
        return { name, data: fs.statSync(path).isFile() ? fs.readFileSync(path) : undefined };
      }),
    );
    write(...pack(join(`${staged}.part`, "llvm-resources.tar"), resources));
    fs.renameSync(`${staged}.part`, staged);
  }
  const sizes = filesIn(staged).map((file) => fs.statSync(join(staged, file)).size);
  return { CLANG_FOLDER: folder, CLANG_BYTES: sizes.reduce((a, b) => a + b) };
}

function bundle(entryPoints, constants, options) {
  const define = Object.entries(constants).map(([name, value]) => [name, JSON.stringify(value)]);
  return build({
    entryPoints,
    define: Object.fromEntries(define),
    absWorkingDir: import.meta.dirname,
    bundle: true,
    loader: { ".c": "text" },
    minify: true,
    format: "esm",
    target: "es2022",
    outdir: site,
    write: false,
    metafile: true,
    ...options,
  });
}

/** The notices of the libraries that went into a bundle. */
function licences({ metafile }) {
  const inputs = Object.keys(metafile.inputs);
  const packages = inputs.flatMap((it) => it.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  return [...new Set(packages)].sort().map((folder) => {
    const file = fs.readdirSync(folder).find((name) => /^licen[sc]e/i.test(name));
    return `${folder.split("node_modules/").pop()}\n\n${read(join(folder, file))}`;
  });
}

const PYTHON_FOLDER = stagePython();
const clang = stageClang();
const SDK_FILES = ["include", "lib"].flatMap((folder) =>
  filesIn(join(share, folder)).map((name) => `${folder}/${name}`),
);
const examples = "../../examples/c";
const page = await bundle(
  { page: "src/main.ts", style: "styles/main.css" },
  {
    ...clang,
    PYTHON_FOLDER,
    MPI4PY_NAMES: mpi4pyNames(),
    EXAMPLES: Object.fromEntries(filesIn(examples).map((it) => [it, read(join(examples, it))])),
    MPI_HEADER: read(join(share, "include/mpi.h")).replace(
      /^.* PMPI_.*\n|^.*RMPI_TYPE_TAG.*\n|^#define RMPI_.*\n| RMPI_HOLDS\(.*?\)/gm,
      "",
    ),
  },
);
const compiler = await bundle(
  { compiler: "workers/compiler.ts" },
  { ...clang, SDK_FILES },
  { inject: ["workers/injected.ts"], external: ["node:*"] },
);
const sysrootLicences = filesIn(join(sysroot, "licences")).map((name) =>
  read(join(sysroot, "licences", name)),
);
const pythonLicences = PYTHON_FOLDER ? [read(join(python, "licences.txt"))] : [];
const notices = [read("notices.txt"), ...sysrootLicences, ...pythonLicences, ...licences(page)];
const app = [
  ...[page, compiler].flatMap((it) => it.outputFiles).map((it) => [basename(it.path), it.contents]),
  ...["../dist/worker.js", "../dist/engine.wasm", "icon.svg"].map((path) => [
    basename(path),
    fs.readFileSync(path),
  ]),
  ...SDK_FILES.map((path) => pack(`sdk/${path}`, fs.readFileSync(join(share, path)))),
  ["licences.txt", notices.join(`\n${"-".repeat(80)}\n`)],
];

const folder = `app-${digest(app.flat())}`;
for (const [name, contents] of app) write(join(site, folder, name), contents);
await bundle(
  { "service-worker": "workers/service.ts" },
  { ...clang, PYTHON_FOLDER, APP_FILES: app.map(([name]) => `${folder}/${name}`) },
  { format: "iife", write: true },
);
write(join(site, "index.html"), read("index.html").replaceAll('"app/', `"${folder}/`));
