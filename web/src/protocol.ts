// The messages of a job. The page starts a coordinator, which starts one worker a rank.

import type { Notice, NoticeFacts, Outcome, Stream } from "./types.js";

/** The twin of `Plan` in `plan.rs`. */
export interface Plan {
  id: number[];
  name: string;
  ranks: number;
  cores: number;
  began: number;
  maxMemory: number | undefined;
  collectives: string | undefined;
  verbose: boolean;
}

/** Something in the file system, by its path from the root. */
export type Entry = { path: string } & (
  | { kind: "file"; bytes: Uint8Array<ArrayBuffer> }
  | { kind: "link"; target: string }
  | { kind: "folder" }
);

export type Change = Entry | { path: string; kind: "removed" };

/** The folder at `path`, under the name by which ranks find it. */
export interface Mount {
  name: string;
  path: string;
}

/** The parts of a real file system that the command has copied in. */
export interface Grants {
  mounts: Mount[];
  /** The names in the real root, by which a path that lost its first slash is known. */
  tops: string[];
}

/** A job, apart from its streams. */
export interface Job extends Omit<Plan, "id" | "cores" | "began"> {
  module: Uint8Array<ArrayBuffer>;
  args: string[];
  env: [string, string][];
  entries: Entry[];
  /** All that ranks may reach, or the whole file system if undefined. */
  grants: Grants | undefined;
  maxFileBytes: number;
}

export type Piece =
  { rank: number; stream: Stream; bytes: Uint8Array<ArrayBuffer> } | { notice: Notice };

/** What `Monitor.conclude` returns. */
export interface Verdict {
  status: number;
  report: string;
  outcome: Outcome;
  remark: NoticeFacts | null;
}

export type ToCoordinator =
  | { type: "coordinate"; job: Job; engine: WebAssembly.Module }
  | { type: "input"; bytes: Uint8Array | undefined }
  | { type: "delivered" }
  | { type: "stop"; timeout: number | undefined };

export type ToPage =
  | { type: "refused"; message: string }
  | { type: "started" }
  | { type: "wantInput" }
  | { type: "output"; pieces: Piece[] }
  | { type: "done"; pieces: Piece[]; verdict: Verdict; changes: Change[] };

/** All that a rank's worker needs. */
export interface Seat {
  type: "join";
  plan: Plan;
  slot: number;
  neverCancels: boolean;
  args: string[];
  env: [string, string][];
  engine: WebAssembly.Module;
  spaces: WebAssembly.Module;
  guest: WebAssembly.Module;
  arena: WebAssembly.Memory;
  memories: WebAssembly.Memory[];
  line: Int32Array<SharedArrayBuffer>;
}

export type ToRank = Seat | { type: "go" };

/** A WASI call for the coordinator to serve. */
export interface Call {
  type: "call";
  name: string;
  args: (number | bigint)[];
}

export type FromRank =
  | Call
  | { type: "ready" }
  | { type: "noRoom"; cause: string }
  | { type: "remark"; line: string }
  | { type: "memoryRefused" }
  | { type: "waits"; awaited: string; stack: string }
  | { type: "ended"; ending: string; stack: string };
