// The package's public types. Those of outcomes, notices and traces are generated from Rust.

import type {
  ArrowKind,
  CallSite,
  NoticeFacts,
  Outcome,
  Stream,
  Stretch,
  Total,
  Traffic,
} from "#engine";

export type { CallSite, Cause, Deadlock, Finding, Frame, Group, Mention } from "#engine";
export type { Outcome, Reason, Stream, Stretch, TimeSpent, Total, Traffic, Wait } from "#engine";

/** How to run a module. Everything is optional. */
export interface Options {
  /** The size of `MPI_COMM_WORLD`, from 1, the default, to 120 in each tab. */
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
  /** Takes a line that is begun and flushed, such as a progress bar. `onOutput` gets it later. */
  onUnfinishedLine?: (line: UnfinishedLine) => unknown;
  /** Takes messages from the host, such as the choices that `verbose` reports. */
  onNotice?: (notice: Notice) => unknown;
  /** Called when the module is compiled and the ranks start, or start to wait for other nodes. */
  onStart?: (job: RunningJob) => void;
  /** Ends the job, whose result is then `cancelled`. */
  signal?: AbortSignal;
  /** Ends the job this many seconds after its ranks start. */
  timeout?: number;
  /** The bytes of memory that each rank may have, and MPI as much again for it. 4 GiB by default. */
  maxMemory?: number;
  /** The most threads that a rank may have at once; the default is the most, 128. */
  maxThreads?: number;
  /** The bytes that all files together may hold. 1 GiB by default. */
  maxFileBytes?: number;
  /** The priorities of collective modules, as in `shared=0,tuned=90`. */
  collectives?: string;
  /** Whether to report which algorithm each collective uses. */
  verbose?: boolean;
  /**
   * For a Python script: the URL of the files of `share/rmpi-wasm/python`, with `{}` in place of
   * a file's name. One that ends in `.gzipped` is decompressed.
   */
  python?: string;
  /** Makes MPI strict and slower, so that a program which works only by luck fails. */
  check?: boolean;
  /** Runs one rank at a time, in an order that this number, from 0 to 2^32 - 1, decides. */
  seed?: number;
  /**
   * Runs on the modelled time of a cluster: `ethernet`, `infiniband`, `internet`, or settings such as
   * `latency=50us,bandwidth=1GB/s,cores=1`. A last notice, of the kind `simulated`, gives the time.
   */
  simulate?: string;
  /** Whether the job goes on when it loses ranks or nodes. All of its nodes must say the same. */
  survive?: boolean;
  /** Failures to inject: `2@5` kills rank 2 as it begins its fifth MPI call, as a trace counts them. */
  kill?: readonly string[];
  /** Whether to record the MPI calls, for {@link Result.trace}. */
  trace?: boolean;
  /** Source files for reports to quote, by the ends of their paths: `pi.c` stands for `/src/pi.c`. */
  sources?: Readonly<Record<string, string>> | ReadonlyMap<string, string>;
}

/** A job that has started. */
export interface RunningJob {
  /**
   * Sends a signal to the ranks in this tab that handle it, and resolves to whether any does. It
   * never ends the job itself, which {@link Options.signal} does.
   */
  kill(signal: "SIGHUP" | "SIGINT" | "SIGUSR1" | "SIGUSR2" | "SIGTERM"): Promise<boolean>;
}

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

/** The last 4 KiB of a line that a rank has not ended yet. */
export type UnfinishedLine = Omit<Output, "bytes">;

/** What the host has to say while a job runs. A tab has no limit that would give `ranksRefused`. */
export type Notice = Exclude<NoticeFacts, { kind: "ranksRefused" }> & { text: string };

/** How a job ended. */
export interface Result {
  /** What `rmpi-wasm run` would exit with: 0 for success. */
  status: number;
  /** The outcome in words, as `rmpi-wasm run` prints it. */
  report: string;
  outcome: Outcome;
  /** With the option `trace`: the calls, however the job ended. */
  trace: Trace | undefined;
  /** The files that the job made or changed, by path. */
  files: Map<string, Uint8Array<ArrayBuffer>>;
  /** The given files and folders that it removed. */
  removed: string[];
}

/** The calls of a job that communicate. Times are seconds since its ranks started. */
export interface Trace {
  /** When the job ended. */
  duration: number;
  sites: CallSite[];
  /** The latest calls of each rank, by rank and then by time. */
  events: Events;
  /** How many earlier ones have made way for them. */
  dropped: number;
  /** The ranks that have had several threads, each with the most that it had at once. */
  threads: [rank: number, threads: number][];
  arrows: Arrows;
  /** The sums over all calls, dropped or not. */
  totals: Total[];
  /** The same for each pair of ranks between which data went, in a job of up to 256 ranks. */
  traffic: Traffic[];
  /** The seconds for which calls were blocked or polled in vain, summed over all ranks. */
  waited: number;
  /** The critical path: the chain of work and waits that has decided when the job ended. */
  path: Stretch[];
  /** The totals in words, as `--profile` prints them. */
  profile: string;
  /** What `--trace` writes, which Perfetto opens. */
  file: Blob;
}

/** Calls, as columns: element `i` of each belongs to event `i`. */
export interface Events {
  length: number;
  rank: Uint32Array;
  /** The rank's thread, which is 0 for the one that runs `main`. */
  thread: Uint32Array;
  /** An index into {@link Trace.sites}, which has the name, the file and the line. */
  site: Uint32Array;
  start: Float64Array;
  end: Float64Array;
  /** 0 for a call that had not returned when the job ended. */
  finished: Uint8Array;
  /** More than 1 for a run of polls. */
  calls: Uint32Array;
  /** The destination, source, target or root; or -1. */
  peer: Int32Array;
  /** The message's tag, or -1. */
  tag: Int32Array;
  /** Sent and received. A receive's bytes count for the call that completes it. */
  bytes: Float64Array;
}

/** Messages and one-sided accesses, as columns. Draw one from its first event's start. */
export interface Arrows {
  length: number;
  kind: ArrowKind[];
  /** The event that sent or accessed. */
  from: Uint32Array;
  /** The event that completed the receive, at whose end the arrow ends; -1 for an access. */
  to: Int32Array;
  /** The receiver, or the target. */
  toRank: Uint32Array;
  bytes: Float64Array;
}

/** Why a job could not start. The message gives the cause and the way out. */
export class StartError extends Error {
  override name = "StartError";
}
