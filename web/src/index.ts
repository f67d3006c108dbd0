// Runs MPI programs compiled to WebAssembly in a browser tab.

import { launch } from "./launch.js";
import type { Entry, Job } from "./protocol.js";
import { unpack } from "./trace.js";
import { type Options, type Result, StartError, type Stream } from "./types.js";

export type * from "./types.js";
export { StartError };

/** The longest delay that `setTimeout` takes, in seconds. */
const LONGEST_TIMEOUT = 2_147_483;
const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGUSR1: 10, SIGUSR2: 12, SIGTERM: 15 };

/**
 * Runs a `wasm32-wasip1` module with one worker a rank, and resolves when the job has ended, well or
 * badly. Rejects with a {@link StartError} if it cannot start, or with what a callback throws.
 *
 * @param module The module's bytes, or the URL to fetch them from. With a `name` that ends in `.py`,
 *   they are a Python script's source.
 */
export async function run(
  module: BufferSource | Blob | URL | string,
  options: Options = {},
): Promise<Result> {
  check(options);
  const { stdin = "", onOutput, onUnfinishedLine, onNotice, onStart } = options;
  const job: Job = {
    module: await load(module),
    name: options.name ?? "app.wasm",
    ranks: options.ranks ?? 1,
    nodes: options.nodes ?? 1,
    node: options.node,
    job: options.job,
    relay: options.relay,
    token: options.token,
    spawnable: await Promise.all(
      Object.entries(options.spawn ?? {}).map(async ([name, it]) => [name, await load(it)]),
    ),
    python: options.python && new URL(options.python, location.href).href.replace("%7B%7D", "{}"),
    args: [...(options.args ?? [])],
    env: Object.entries(options.env ?? {}),
    entries: entries(options.files ?? {}),
    grants: undefined,
    maxMemory: options.maxMemory,
    maxThreads: options.maxThreads,
    maxFileBytes: options.maxFileBytes ?? 2 ** 30,
    collectives: options.collectives,
    verbose: options.verbose ?? false,
    debugging: {
      check: options.check ?? false,
      seed: options.seed ?? (options.simulate === undefined ? undefined : 1),
      trace: options.trace ?? false,
    },
    simulate: options.simulate,
    survive: options.survive ?? false,
    kill: [...(options.kill ?? [])],
    sources: pairsOf(options.sources ?? {}),
    wantsTraceFile: true,
    wantsUnfinishedLines: onUnfinishedLine !== undefined,
  };
  const decode = decoder();
  const { verdict, changes, traced } = await launch(job, {
    ...options,
    stdin: stdin instanceof ReadableStream ? stdin : new Blob([bytesOf(stdin)]).stream(),
    onStart: (kill) => onStart?.({ kill: (signal) => kill(SIGNALS[signal]) }),
    *deliver(pieces) {
      for (const piece of pieces) {
        if ("notice" in piece) {
          yield onNotice?.({ ...piece.notice, text: renameOptions(piece.notice.text) });
        } else if ("unfinished" in piece) {
          yield onUnfinishedLine?.(piece.unfinished);
        } else {
          yield onOutput?.({ ...piece, text: decode(piece.rank, piece.stream, piece.bytes) });
        }
      }
    },
  }).catch((error: unknown) => {
    throw error instanceof StartError ? new StartError(renameOptions(error.message)) : error;
  });
  return {
    status: verdict.status,
    report: renameOptions(verdict.report),
    outcome: verdict.outcome,
    trace: traced && (await unpack(traced)),
    files: new Map(changes.flatMap((it) => (it.kind === "file" ? [[it.path, it.bytes]] : []))),
    removed: changes.filter((it) => it.kind === "removed").map((it) => it.path),
  };
}

function check(options: Options): void {
  const mosts = {
    ranks: 2 ** 32 - 1,
    nodes: 2 ** 32 - 1,
    maxMemory: 2 ** 53,
    maxThreads: 2 ** 32 - 1,
    maxFileBytes: 2 ** 53,
  };
  for (const [name, most] of Object.entries(mosts)) {
    const value = options[name as keyof typeof mosts] ?? 1;
    if (!Number.isInteger(value) || value < 1 || value > most) {
      throw new StartError(`${name} must be a whole number from 1 on, and is ${String(value)}`);
    }
  }
  for (const name of ["node", "seed"] as const) {
    const value = options[name] ?? 0;
    if (!Number.isInteger(value) || value < 0 || value >= 2 ** 32) {
      throw new StartError(`${name} must be a whole number from 0 on, and is ${String(value)}`);
    }
  }
  const { timeout = 1 } = options;
  if (!(timeout > 0 && timeout <= LONGEST_TIMEOUT)) {
    throw new StartError(`timeout must be above 0 s and below 24 days, and is ${String(timeout)}`);
  }
}

async function load(module: BufferSource | Blob | URL | string): Promise<Uint8Array<ArrayBuffer>> {
  if (typeof module !== "string" && !(module instanceof URL)) {
    return new Uint8Array(await new Blob([module]).arrayBuffer());
  }
  try {
    const response = await fetch(module);
    if (!response.ok) throw new Error(`status ${String(response.status)}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    const advice = "Check the URL. A module on another site needs CORS headers.";
    throw new StartError(`cannot fetch ${String(module)}: ${String(cause)}\n${advice}`, { cause });
  }
}

function bytesOf(contents: string | Uint8Array): Uint8Array<ArrayBuffer> {
  return typeof contents === "string"
    ? new TextEncoder().encode(contents)
    : new Uint8Array(contents);
}

function pairsOf<T>(map: Readonly<Record<string, T>> | ReadonlyMap<string, T>): [string, T][] {
  return Symbol.iterator in map ? [...map] : Object.entries(map);
}

function entries(files: NonNullable<Options["files"]>): Entry[] {
  return pairsOf(files).map(([path, contents]) =>
    path.endsWith("/")
      ? { path, kind: "folder" }
      : { path, kind: "file", bytes: bytesOf(contents) },
  );
}

/** Decodes each rank's streams apart, since a piece can end inside a character. */
function decoder(): (rank: number, stream: Stream, bytes: Uint8Array) => string {
  const decoders: Record<Stream, TextDecoder[]> = { stdout: [], stderr: [] };
  return (rank, stream, bytes) => {
    decoders[stream][rank] ??= new TextDecoder("utf-8", { ignoreBOM: true });
    return decoders[stream][rank].decode(bytes, { stream: true });
  };
}

/** The messages are shared with the command, and so name its options in place of ours. */
function renameOptions(message: string): string {
  return message
    .replace("--check shows", "the option check shows")
    .replace("--max-memory", "maxMemory")
    .replace("--survive", "the option survive")
    .replace("--spawn", "the option spawn");
}
