// Clang, with the flags, headers and library of `rmpi-wasm cc`.

import { commands, Exit, type Tree } from "@yowasp/clang";

import flags from "../../../host/compiler-flags.json";
import type { Compiled, FromCompiler, Sources } from "./messages.js";
import { fetchSdk } from "./packed.js";

const OUTPUT = "app.wasm";
const LONGEST_LOG = 200_000;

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

async function compile(sdk: Tree, { name, texts }: Sources): Promise<Compiled> {
  const args = [
    ...[...flags.compile, "-isystem", "/sdk/include"],
    ...[...flags.link, "-L", "/sdk/lib"],
    ...[name, "-o", OUTPUT],
    ...flags.libraries,
  ];
  const decoder = new TextDecoder();
  let log = "";
  const print = (bytes: Uint8Array | null): void => {
    if (bytes && log.length < LONGEST_LOG) log += decoder.decode(bytes, { stream: true });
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
