// The messages of a job. The page starts a coordinator, which starts one worker a rank.

import type { Notice, Outcome, Stream } from "./types.js";

/** The twin of `Plan` in `plan.rs`. */
export interface Plan {
  name: string;
  ranks: number;
  nodes: number;
  node: number | undefined;
  job: string | undefined;
  /** Whether the job has a relay. */
  isOpen: boolean;
  cores: number;
  began: number;
  maxMemory: number | undefined;
  collectives: string | undefined;
  verbose: boolean;
  debugging: { check: boolean; seed: number | undefined; trace: boolean };
}

/** Something in the file system, by its path from the root. */
export type Entry = { path: string } & (
  | { kind: "file"; bytes: Uint8Array<ArrayBuffer> }
  | { kind: "link"; target: string }
  | { kind: "folder" }
);

/** A file is `appended` if the job has only added to its end, in append mode. */
export type Change = (Entry & { appended?: boolean }) | { path: string; kind: "removed" };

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
export interface Job extends Omit<Plan, "isOpen" | "cores" | "began"> {
  module: Uint8Array<ArrayBuffer>;
  /** The other modules that ranks may spawn, by name. */
  spawnable: [string, Uint8Array<ArrayBuffer>][];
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
}

export type Piece =
  { rank: number; stream: Stream; bytes: Uint8Array<ArrayBuffer> } | { notice: Notice };

/** Some consecutive ranks of a job, which run the job's module, number 0, or a spawnable one. */
export interface Part {
  program: number;
  args: string[];
  ranks: number;
}

/** What a node needs. */
export interface Layout {
  firstRank: number;
  arenaPages: number;
  slots: {
    part: number;
    initialPages: number;
    mostPages: number;
    /** For the rank's engine. */
    role: string;
  }[];
}

/** How a job has ended. */
export interface Verdict {
  status: number;
  report: string;
  outcome: Outcome;
}

/** The twin of `Traced` in `casebook.rs`. */
export interface Traced {
  rows: Blob;
  profile: string;
  file: Blob;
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
  | {
      type: "done";
      pieces: Piece[];
      verdict: Verdict;
      changes: Change[];
      traced: Traced | undefined;
    };

/** All that a rank's worker needs. */
export interface Seat {
  type: "join";
  plan: Plan;
  slot: number;
  role: string;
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
  | { type: "wake" }
  | { type: "noRoom"; cause: string }
  | { type: "remark"; line: string }
  | { type: "memoryRefused" }
  | { type: "warns"; accusation: string }
  | { type: "waits"; stuck: string; stack: string }
  | { type: "ended"; ending: string; stack: string };
