// The page's part of a job: it starts the coordinator, and passes input and output on. It never
// holds a wasm memory, since one that a page has held counts against the tab's few until the page
// collects garbage.

import type { Verdict } from "#engine";

import type { Change, Job, Piece, ToCoordinator, ToPage, Traced } from "./protocol.js";
import { StartError } from "./types.js";

/** How a running job reaches its caller. */
export interface Streams {
  stdin: ReadableStream<Uint8Array>;
  /** Passes pieces on. Each promise that it yields is awaited, until the job is stopped. */
  deliver(pieces: Piece[]): Iterable<unknown>;
  /** `kill` takes the number of a signal, and resolves to whether any rank handles it. */
  onStart?: (kill: (number: number) => Promise<boolean>) => void;
  signal?: AbortSignal;
  timeout?: number;
}

export interface Ended {
  verdict: Verdict;
  changes: Change[];
  traced: Traced | undefined;
}

// Bundlers copy a file that is named in just this way.
const ENGINE = new URL("./engine.wasm", import.meta.url);
const WORKER = new URL("./worker.js", import.meta.url);

const HEADERS = `  Cross-Origin-Opener-Policy: same-origin
  Cross-Origin-Embedder-Policy: require-corp`;
const NOT_ISOLATED = `this page is not cross-origin isolated, so ranks cannot share memory
Serve it over https or from localhost, and send these headers with it and its scripts:
${HEADERS}`;
const NO_SHARING = `this browser has no SharedArrayBuffer, so ranks cannot share memory
Use a current Chrome, Edge, Firefox or Safari.`;
const NO_WORKER = `cannot start a worker from ${WORKER.href}
Serve that file from the page's own origin, with these headers:
${HEADERS}`;

/** Kept, so that later jobs start with optimized code. */
let engine: Promise<WebAssembly.Module> | undefined;

async function compileEngine(): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(await (await fetch(ENGINE)).arrayBuffer());
  } catch (cause) {
    engine = undefined;
    const advice = "Serve the package's engine.wasm beside its index.js.";
    throw new StartError(`cannot load ${ENGINE.href}: ${String(cause)}\n${advice}`, { cause });
  }
}

/** Runs a job to its end. */
export async function launch(job: Job, streams: Streams): Promise<Ended> {
  if (!globalThis.crossOriginIsolated) throw new StartError(NOT_ISOLATED);
  if (!("SharedArrayBuffer" in globalThis)) throw new StartError(NO_SHARING);
  const compiled = await (engine ??= compileEngine());
  const running = new Running(streams);
  try {
    return await running.run(job, compiled);
  } finally {
    running.close();
  }
}

class Running {
  readonly #streams: Streams;
  readonly #input: ReadableStreamDefaultReader<Uint8Array>;
  readonly #coordinator: Worker;
  readonly #closed = new AbortController();
  /** Those who wait to hear whether their signal is handled, in order. */
  readonly #senders: ((isHandled: boolean) => void)[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #stopped = false;
  #deliveries = Promise.resolve();
  /** Ends the wait for a slow consumer of output. */
  #stopWaiting: (() => void) | undefined;

  constructor(streams: Streams) {
    this.#streams = streams;
    this.#input = streams.stdin.getReader();
    try {
      this.#coordinator = new Worker(WORKER);
    } catch (cause) {
      throw new StartError(NO_WORKER, { cause });
    }
  }

  run(job: Job, engine: WebAssembly.Module): Promise<Ended> {
    return new Promise((resolve, reject) => {
      this.#coordinator.onmessage = ({ data }: MessageEvent<ToPage>): void => {
        this.#receive(data, resolve).catch(reject);
      };
      this.#coordinator.onerror = (event: Event): void => {
        event.preventDefault();
        reject(event instanceof ErrorEvent ? new Error(event.message) : new StartError(NO_WORKER));
      };
      const files = job.entries.flatMap((it) => (it.kind === "file" ? [it.bytes.buffer] : []));
      this.#post({ type: "coordinate", job, engine }, [job.module.buffer, ...files]);

      const { signal } = this.#streams;
      const cancel = this.#stop.bind(this, undefined);
      if (signal?.aborted) cancel();
      signal?.addEventListener("abort", cancel, { signal: this.#closed.signal });
    });
  }

  /** Ending the coordinator ends its ranks, and frees all of the job's memories. */
  close(): void {
    this.#coordinator.terminate();
    this.#closed.abort();
    this.#input.releaseLock();
    clearTimeout(this.#timer);
    for (const answer of this.#senders.splice(0)) answer(false);
  }

  #post(message: ToCoordinator, transfer: Transferable[] = []): void {
    this.#coordinator.postMessage(message, transfer);
  }

  #kill(number: number): Promise<boolean> {
    if (this.#closed.signal.aborted) return Promise.resolve(false);
    this.#post({ type: "signal", number });
    return new Promise((resolve) => this.#senders.push(resolve));
  }

  #stop(timeout: number | undefined): void {
    this.#post({ type: "stop", timeout });
    this.#stopped = true;
    this.#stopWaiting?.();
  }

  async #receive(message: ToPage, resolve: (ended: Ended) => void): Promise<void> {
    const { timeout } = this.#streams;
    switch (message.type) {
      case "refused":
        throw new StartError(message.message);
      case "started":
        if (timeout) this.#timer = setTimeout(this.#stop.bind(this, timeout), timeout * 1000);
        this.#streams.onStart?.(this.#kill.bind(this));
        break;
      case "signalled":
        this.#senders.shift()?.(message.isHandled);
        break;
      case "wantInput":
        this.#post({ type: "input", bytes: (await this.#input.read()).value });
        break;
      case "output":
        await this.#deliver(message.pieces);
        this.#post({ type: "delivered" });
        break;
      case "done":
        this.#coordinator.terminate();
        await this.#deliver(message.pieces);
        resolve(message);
    }
  }

  #deliver(pieces: Piece[]): Promise<void> {
    return (this.#deliveries = this.#deliveries.then(async () => {
      for (const taken of this.#streams.deliver(pieces)) {
        if (!(taken instanceof Promise)) continue;
        await new Promise<void>((resolve, reject) => {
          this.#stopWaiting = resolve;
          (taken as Promise<void>).then(resolve, reject);
          if (this.#stopped) resolve();
        });
      }
    }));
  }
}
