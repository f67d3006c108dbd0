// Clang, with the flags, headers and library of `rmpi-wasm cc`.

import { commands, Exit, type Tree } from "@yowasp/clang";

import flags from "../../../cli/compiler-flags.json";
import rules from "../../../cli/compiler-remedies.json";
import type { Compiled, FromCompiler, Sources } from "./messages.js";
import { fetchSdk } from "./packed.js";

const OUTPUT = "app.wasm";
const OPENMP_NOTE = "note: OpenMP runs on one thread in each rank\n";
const MAX_LOG_SIZE = 200_000;

function tell(message: FromCompiler): void {
  postMessage(message);
}

async function load(): Promise<Tree> {
  const sdk: Tree = {};
  const files = SDK_FILES.map(async (path) => {
    const folders = path.split("/");
    const name = folders.pop() ?? path;
    folders.reduce((tree, folder) => (tree[folder] ??= {}) as Tree, sdk)[name] =
      await fetchSdk(path);
  });
  await Promise.all([commands.clang(undefined, {}, { fetchProgress: () => undefined }), ...files]);
  tell({ type: "loaded" });
  return sdk;
}

/**
 * The flags that make clang accept what gcc does. The command's `compile/remedies.rs` explains the
 * rules; running that code here would take one of the tab's few wasm memories from the ranks.
 */
function remediesFor(logs: string): string[] {
  return rules.flatMap(({ nameAfter, confirmedBy, item, flags }) => {
    const items = new Set<string>();
    let name: string | undefined;
    for (const line of logs.split("\n")) {
      name = line.split(nameAfter)[1]?.split(/['( ]/)[0] ?? name;
      if (!name || !line.includes(confirmedBy)) continue;
      items.add(item.split("{}").join(name));
      name = undefined;
    }
    return items.size > 0 ? flags.map((flag) => flag.split("{}").join([...items].join())) : [];
  });
}

async function compile(sdk: Tree, sources: Sources): Promise<Compiled> {
  const hasOpenMp = Object.values(sources.texts).some((text) =>
    /^\s*#\s*pragma\s+omp\b/m.test(text),
  );
  // Clang stops after 20 errors, so a later run can call for more remedies than the first.
  let logs = "";
  for (;;) {
    const remedies = remediesFor(logs);
    const more = [...(hasOpenMp ? flags.openmp : []), ...remedies];
    const { module, log } = await runClang(sdk, sources, more);
    logs += log;
    if (remediesFor(logs).join() === remedies.join()) {
      return { module, log: (hasOpenMp ? OPENMP_NOTE : "") + log };
    }
  }
}

async function runClang(sdk: Tree, { name, texts }: Sources, more: string[]): Promise<Compiled> {
  const args = [
    ...[...flags.compile, "-isystem", "/sdk/include"],
    ...[...flags.link, "-L", "/sdk/lib"],
    ...[...more, name, "-o", OUTPUT],
    ...flags.libraries,
  ];
  const decoder = new TextDecoder();
  let log = "";
  const print = (bytes: Uint8Array | null): void => {
    if (bytes && log.length < MAX_LOG_SIZE) log += decoder.decode(bytes, { stream: true });
  };
  try {
    const clang = commands[name.endsWith(".c") ? "clang" : "clang++"];
    const options = { stdout: print, stderr: print, decodeASCII: false };
    const made = await clang(args, { ...texts, sdk }, options);
    return { module: made?.[OUTPUT] as Compiled["module"], log };
  } catch (error) {
    if (!(error instanceof Exit)) log += `error: the compiler crashed: ${String(error)}\n`;
    return { module: undefined, log };
  }
}

const loading = load();
loading.catch((error: unknown) => {
  tell({ type: "broken", message: String(error) });
});

onmessage = async ({ data }: MessageEvent<Sources>): Promise<void> => {
  tell({ type: "compiled", compiled: await compile(await loading, data) });
};
