// Clang and its linker, driven as `rmpi-wasm cc` drives them.

import { Exit, runLLVM, type Tree } from "@yowasp/clang";
import loadEngine, { compile, type LlvmTools, type ToolOutput } from "#engine";

import { allocateForEngine } from "../../src/worker/allocate.js";
import type { Compiled, FromCompiler, Sources } from "./messages.js";
import { fetchSdk } from "./packed.js";

const OUTPUT = "app.wasm";
/** Where @yowasp/clang mounts its resources, which the build has replaced with our sysroot. */
const SYSROOT = "/usr";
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
  await Promise.all([
    runLLVM(undefined, {}, { fetchProgress: () => undefined }),
    allocateForEngine().then((memory) =>
      loadEngine({ module_or_path: fetch(new URL("engine.wasm", import.meta.url)), memory }),
    ),
    ...files,
  ]);
  tell({ type: "loaded" });
  return sdk;
}

/** Collects a stream's first `limit` bytes or so. */
class Collector {
  readonly #pieces: Uint8Array[] = [];
  readonly #limit: number;
  #size = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  readonly write = (bytes: Uint8Array | null): void => {
    if (!bytes || this.#size >= this.#limit) return;
    this.#pieces.push(bytes.slice());
    this.#size += bytes.length;
  };

  joined(): Uint8Array {
    const all = new Uint8Array(this.#size);
    this.#pieces.reduce((at, piece) => (all.set(piece, at), at + piece.length), 0);
    return all;
  }
}

/** LLVM's tools, on files that last from one command to the next. */
class Llvm implements LlvmTools {
  files: Tree;

  constructor(files: Tree) {
    this.files = files;
  }

  run(command: string[], input: Uint8Array): ToolOutput {
    const [out, errors] = [new Collector(Infinity), new Collector(MAX_LOG_SIZE)];
    const stdin = (length: number): Uint8Array | null => {
      const taken = input.subarray(0, length);
      input = input.subarray(length);
      return taken.length > 0 ? taken : null;
    };
    const streams = { stdin, stdout: out.write, stderr: errors.write };
    let status = 0;
    try {
      // All tools are one program, which clang names by an empty word before the tool's name.
      const words = command.slice(command[0] === "" ? 1 : 0);
      const options = { ...streams, decodeASCII: false, synchronously: true };
      this.files = runLLVM(words, this.files, options) as Tree;
    } catch (error) {
      status = 1;
      const crash = `error: the compiler crashed: ${String(error)}\n`;
      if (!(error instanceof Exit)) errors.write(new TextEncoder().encode(crash));
    }
    return { status, stdout: out.joined(), stderr: errors.joined() };
  }
}

function build(sdk: Tree, { names, texts, strict }: Sources): Compiled {
  const hasOpenMp = Object.values(texts).some((text) => /^\s*#\s*pragma\s+omp\b/m.test(text));
  const sanitizers = strict ? ["-fsanitize=address,undefined"] : [];
  const isC = (name: string): boolean => name.endsWith(".c");
  const inputs = names.flatMap((name) => ["-x", isC(name) ? "c" : "c++", name]);
  const args = [...(hasOpenMp ? ["-fopenmp"] : []), ...sanitizers, ...inputs, "-o", OUTPUT];
  const llvm = new Llvm({ ...texts, sdk, tmp: {} });
  const log = compile(llvm, "/sdk", SYSROOT, !names.every(isC), args);
  return { module: llvm.files[OUTPUT] as Compiled["module"], log };
}

const loading = load();
loading.catch((error: unknown) => {
  tell({ type: "broken", message: String(error) });
});

onmessage = async ({ data }: MessageEvent<Sources>): Promise<void> => {
  tell({ type: "compiled", compiled: build(await loading, data) });
};
