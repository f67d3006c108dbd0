/** How to run a module. Everything is optional. */
export interface Options {
  /** The size of `MPI_COMM_WORLD`, from 1, the default, to 60 in each tab. */
  ranks?: number;
  /** Spreads the ranks over this many nodes. With a `relay` the tab is one of them, else all. */
  nodes?: number;
  /** The `ws://` or `wss://` URL of the relay at which to meet other nodes and jobs. */
  relay?: string;
  /** The token that the relay wants. It is sent inside the connection. */
  token?: string;
  /** The name under which the job's nodes gather at the relay. The default is `name`. */
  job?: string;
  /** Which node the tab is. By default, nodes are numbered as they come. */
  node?: number;
  /** The modules that the ranks may spawn besides their own, by name. */
  spawn?: Readonly<Record<string, BufferSource | Blob | URL | string>>;
  /** The ranks' `argv[0]`, which also stands in messages. The default is `app.wasm`. */
  name?: string;
  /** The program's arguments. */
  args?: readonly string[];
  /** Its environment variables. */
  env?: Readonly<Record<string, string>>;
  /** Rank 0's standard input. A stream is read only when the rank asks. */
  stdin?: string | Uint8Array | ReadableStream<Uint8Array>;
  /** The files that the ranks start with, by path. A path that ends in `/` makes a folder. */
  files?: Readonly<Record<string, string | Uint8Array>> | ReadonlyMap<string, string | Uint8Array>;
  /** Takes output as it comes. A promise that it returns holds back the ranks that print. */
  onOutput?: (output: Output) => unknown;
  /** Takes messages from the host, such as the choices that `verbose` reports. */
  onNotice?: (notice: Notice) => unknown;
  /** Called when the module is compiled and the ranks start, or start to wait for other nodes. */
  onStart?: () => void;
  /** Ends the job, whose result is then `cancelled`. */
  signal?: AbortSignal;
  /** Ends the job this many seconds after its ranks start. */
  timeout?: number;
  /** The bytes of memory that each rank may have, and MPI as much again for it. 4 GiB by default. */
  maxMemory?: number;
  /** The bytes that all files together may hold. 1 GiB by default. */
  maxFileBytes?: number;
  /** The priorities of collective modules, as in `shared=0,tuned=90`. */
  collectives?: string;
  /** Whether to report which algorithm each collective uses. */
  verbose?: boolean;
}

export type Stream = "stdout" | "stderr";

/**
 * One or more whole lines from a rank. The last newline is missing only in a prompt for input,
 * at the end of the rank's output, and in a piece of a line longer than 1 MiB.
 */
export interface Output {
  rank: number;
  stream: Stream;
  bytes: Uint8Array<ArrayBuffer>;
  /** The same as text, with U+FFFD for what is not UTF-8. */
  text: string;
}

/** What the host has to say while a job runs. */
export type NoticeFacts =
  | { kind: "remark"; detail: string }
  | { kind: "memoryRefused"; detail: { rank: number; limit: number } }
  | { kind: "pathRefused"; detail: { rank: number; path: string } };

export type Notice = NoticeFacts & { text: string };

/** How a job ended. */
export interface Result {
  /** What `rmpi-wasm run` would exit with: 0 for success. */
  status: number;
  /** The outcome in words, as `rmpi-wasm run` prints it. */
  report: string;
  outcome: Outcome;
  /** The files that the job made or changed, by path. */
  files: Map<string, Uint8Array<ArrayBuffer>>;
  /** The given files and folders that it removed. */
  removed: string[];
}

export type Outcome =
  | { kind: "success" }
  | { kind: "failed"; detail: { rank: number; cause: Cause; backtrace: Frame[] } }
  | { kind: "deadlock"; detail: { waiting: number; waits: Wait[]; unfinalized: number[] } }
  | { kind: "unfinalized"; detail: number[] }
  | { kind: "lost"; detail: string }
  | { kind: "spawnedFailed"; detail: number }
  | { kind: "timedOut" }
  | { kind: "cancelled" };

/** What a failing rank did. */
export type Cause =
  | { kind: "exit" | "abort"; detail: number }
  | { kind: "error"; detail: { code: number; message: string } }
  | { kind: "trap" | "hostFault"; detail: string };

/** A rank that waits for ever. */
export interface Wait {
  rank: number;
  awaited: string;
  backtrace: Frame[];
}

/** One call. A backtrace starts with the innermost. */
export interface Frame {
  function: string;
  file: string | null;
  line: number | null;
}

/** Why a job could not start. The message gives the cause and the way out. */
export class StartError extends Error {
  override name = "StartError";
}
