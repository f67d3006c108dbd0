// The messages between a job's threads. The page starts one worker, the coordinator, which starts
// one more for each rank, and for each thread of a rank that has threads.

import type { Config, RankLayout, Verdict, WorkerEvent } from "#engine";

import type { Notice, Stream, UnfinishedLine } from "./types.js";

/** Something in the file system, by its path from the root. */
export type Entry = { path: string } & (
  | { kind: "file"; bytes: Uint8Array<ArrayBuffer> }
  | { kind: "link"; target: string }
  | { kind: "folder" }
);

/** A file is `appended` if the job has only added to its end, in append mode. */
export type Change = (Entry & { appended?: boolean }) | { path: string; kind: "removed" };

/** A preopen: the folder at `path`, under the name by which ranks find it. */
export interface Mount {
  name: string;
  path: string;
}

/** The parts of a real file system that the command has copied in. */
export interface Grants {
  mounts: Mount[];
  /** The command's working directory. */
  here: string | undefined;
  /** The names in the real `/` and `/tmp`, which show that a missing path was meant to lie there. */
  names: Record<string, string[]>;
}

/** A job, apart from its streams. */
export interface Job extends Omit<Config, "hasRelay" | "cores" | "began"> {
  module: Uint8Array<ArrayBuffer>;
  /** The other modules that ranks may spawn, by name. */
  spawnable: [string, Uint8Array<ArrayBuffer>][];
  /** The URL of a Python interpreter, with `{}` for its file's name. */
  python: string | undefined;
  relay: string | undefined;
  token: string | undefined;
  args: string[];
  env: [string, string][];
  entries: Entry[];
  /** All that ranks may reach, or the whole file system if undefined. */
  grants: Grants | undefined;
  maxFileBytes: number;
  /** Source files, by name. */
  sources: [string, string][];
  /** Whether a trace is also to be written for Perfetto. */
  wantsTraceFile: boolean;
  /** Whether lines are also to be shown before they end. */
  wantsUnfinishedLines?: boolean;
}

/** A piece of a job's output. */
export type Piece =
  | { rank: number; stream: Stream; bytes: Uint8Array<ArrayBuffer> }
  | { notice: Notice }
  | { unfinished: UnfinishedLine };

/** A job's trace, as the engine's `TraceForms` gives it. */
export interface Traced {
  rows: Blob;
  profile: string;
  file: Blob;
}

export type ToCoordinator =
  | { type: "coordinate"; job: Job; engine: WebAssembly.Module }
  | { type: "input"; bytes: Uint8Array | undefined }
  | { type: "delivered" }
  | { type: "signal"; number: number }
  | { type: "stop"; timeout: number | undefined };

export type ToPage =
  | { type: "refused"; message: string }
  | { type: "started" }
  | { type: "wantInput" }
  | { type: "signalled"; isHandled: boolean }
  | { type: "output"; pieces: Piece[] }
  | {
      type: "done";
      pieces: Piece[];
      verdict: Verdict;
      changes: Change[];
      traced: Traced | undefined;
    };

/** All that a rank's worker needs. */
export interface RankSetup extends RankLayout {
  type: "setUp";
  config: Config;
  /** Its index among the node's ranks, and so in `memories`. */
  slot: number;
  env: [string, string][];
  engine: WebAssembly.Module;
  /** The module through which the engine reaches `arena` and `memories`. */
  copy: WebAssembly.Module;
  guest: WebAssembly.Module;
  /** The memory of all engines of the node's ranks, which also holds their mailboxes. */
  arena: WebAssembly.Memory;
  memories: WebAssembly.Memory[];
  rpc: Int32Array<SharedArrayBuffer>;
}

/** All that the worker of a rank's thread needs. */
export interface ThreadSetup extends Pick<
  RankSetup,
  "config" | "slot" | "args" | "env" | "guest" | "arena" | "rpc"
> {
  type: "setUpThread";
  memory: WebAssembly.Memory;
}

/** From a rank's server, through the coordinator, to the worker for the thread's number. */
export interface StartThread {
  type: "startThread";
  thread: number;
  /** For `wasi_thread_start`. The rank's first thread has none. */
  argument: number | undefined;
  siteOffset: number;
  channels: SharedArrayBuffer;
  /** Its address in `arena`. */
  doorbell: number;
}

export type ToRank = RankSetup | ThreadSetup | StartThread | { type: "start" };

/** A call of WASI or `rmpi:system` for the coordinator to serve. */
export interface Call {
  type: "call";
  name: string;
  args: (number | bigint)[];
}

export type FromRank =
  | Call
  | StartThread
  | { type: "ready" }
  | { type: "setUpFailed"; cause: string }
  | { type: "wakeAgent" }
  | { type: "log"; line: string }
  | { type: "memoryRefused" }
  | Extract<WorkerEvent, { slot: number }>;
