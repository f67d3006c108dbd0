// A job's coordinator: the worker that starts the ranks' workers, serves their files and streams,
// and runs each node's agent and state machine. It never blocks, or the workers that it starts
// would not run.

import { type Config, initSync, TabJob, type Verdict } from "#engine";

import type { Job, ToCoordinator, ToPage, Traced } from "../protocol.js";
import { StartError } from "../types.js";
import { allocateForEngine } from "./allocate.js";
import { Input } from "./input.js";
import { localSwitch, relayAt } from "./network.js";
import { Node, type Resources } from "./node.js";
import { Output } from "./output.js";
import { loadInterpreters } from "./python.js";
import { FileSystem } from "./wasi/filesystem.js";
import { Snapshot } from "./wasi/snapshot.js";

function post(message: ToPage, transfer: Transferable[] = []): void {
  postMessage(message, transfer);
}

/** Runs the job, and tells the page how it goes. */
export function coordinate(job: Job, engine: WebAssembly.Module): void {
  const early: MessageEvent<ToCoordinator>[] = [];
  onmessage = (event: MessageEvent<ToCoordinator>): void => void early.push(event);
  allocateForEngine()
    .then(async (memory) => {
      initSync({ module: engine, memory });
      const coordinator = new Coordinator(job, engine, await loadInterpreters(job));
      const receive = ({ data }: MessageEvent<ToCoordinator>): void => {
        coordinator.fromPage(data);
      };
      onmessage = receive;
      early.forEach(receive);
      await coordinator.run();
    })
    .catch((error: unknown) => {
      const advice = "Use fewer ranks, or let the tab's other jobs end first.";
      const full = `the browser has no room for ${String(job.ranks)} ranks: ${String(error)}`;
      const message = error instanceof StartError ? error.message : `${full}\n${advice}`;
      post({ type: "refused", message });
    });
}

class Coordinator {
  readonly #resources: Resources;
  readonly #launched: TabJob;
  readonly #snapshot: Snapshot;
  readonly #nodes: Node[];

  constructor(job: Job, engine: WebAssembly.Module, interpreters: Uint8Array[]) {
    const { name, ranks, nodes, node, relay, maxMemory, collectives, verbose, debugging } = job;
    const place = { ranks, nodes, node, job: job.job, hasRelay: relay !== undefined };
    const machine = { cores: navigator.hardwareConcurrency, began: performance.timeOrigin };
    const limits = { maxMemory, maxThreads: job.maxThreads };
    const { simulate, survive, kill } = job;
    const options = { collectives, verbose, debugging, simulate, survive, kill };
    const config = { name, ...place, ...machine, ...limits, ...options };
    const launched = (this.#launched = admit(job, config, interpreters));
    const compiled: Promise<WebAssembly.Module>[] = [];
    const files = new FileSystem(job.maxFileBytes);
    const connect = relay === undefined ? localSwitch() : relayAt(relay);
    this.#snapshot = new Snapshot(files, job.entries);
    this.#resources = {
      job,
      config,
      engine,
      compile: (module): Promise<WebAssembly.Module> =>
        (compiled[module] ??= compile(job, launched, module)),
      connect: launched.needsNetwork ? connect : undefined,
      files,
      output: new Output((pieces) => {
        post({ type: "output", pieces });
      }, job.wantsUnfinishedLines),
      input: new Input(() => {
        post({ type: "wantInput" });
      }),
    };
    const length = config.hasRelay ? 1 : nodes;
    this.#nodes = Array.from({ length }, () => new Node(this.#resources, launched));
  }

  async run(): Promise<void> {
    const { job, config, output, compile } = this.#resources;
    const verdicts = Promise.all(this.#nodes.map((node) => node.verdict));
    // The wait for other nodes counts as part of the job.
    if (config.hasRelay) await compile(0).then(post.bind(null, { type: "started" }, []));
    const preparing = this.#nodes.map((node, at) =>
      node.prepare(config.hasRelay ? config.node : at),
    );
    await Promise.race([Promise.all(preparing), verdicts]);
    if (!config.hasRelay) post({ type: "started" });
    for (const node of this.#nodes) node.start();

    const [verdict] = (await verdicts) as [Verdict];
    const traced = config.debugging.trace ? trace(job, this.#launched) : undefined;
    const changes = this.#snapshot.changes();
    const buffers = changes.flatMap((it) => (it.kind === "file" ? [it.bytes.buffer] : []));
    post({ type: "done", pieces: output.close(), verdict, changes, traced }, buffers);
  }

  fromPage(message: ToCoordinator): void {
    if (message.type === "input") this.#resources.input.supply(message.bytes);
    if (message.type === "delivered") this.#resources.output.delivered();
    if (message.type === "stop") {
      this.#resources.output.stop();
      for (const node of this.#nodes) node.stop(message.timeout);
    }
    if (message.type === "signal") {
      const isHandled = this.#nodes.map((node) => node.signal(message.number)).includes(true);
      post({ type: "signalled", isHandled });
    }
  }
}

function trace(job: Job, launched: TabJob): Traced {
  const { rows, profile, file } = launched.trace(job.wantsTraceFile);
  const blob = (bytes: Uint8Array): Blob =>
    new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "application/json" });
  return { rows: blob(rows), profile, file: blob(file) };
}

function admit(job: Job, config: Config, interpreters: Uint8Array[]): TabJob {
  const all = [[job.name, job.module] as const, ...job.spawnable];
  const [names, modules] = [all.map(([name]) => name), all.map(([, module]) => module)];
  try {
    return new TabJob(
      config,
      [job.name, ...job.args],
      names,
      modules,
      interpreters,
      JSON.stringify(job.sources),
    );
  } catch (error) {
    throw new StartError((error as Error).message);
  }
}

async function compile(job: Job, launched: TabJob, index: number): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(launched.guest(index) as Uint8Array<ArrayBuffer>);
  } catch (error) {
    // The offset in the message should be one in the user's file.
    const original = WebAssembly.compile(job.spawnable[index - 1]?.[1] ?? job.module);
    const cause = await original.then(() => error).catch((own: unknown) => own);
    throw new StartError(launched.compileError(index, (cause as Error).message));
  }
}
