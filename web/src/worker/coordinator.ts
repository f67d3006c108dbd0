// A job's coordinator: it starts the ranks, serves their files and streams, and sees the job end.
// It never blocks, or the workers that it starts would not run.

import { initSync, Programs } from "#engine";

import type { Job, Plan, ToCoordinator, ToPage, Traced, Verdict } from "../protocol.js";
import { StartError } from "../types.js";
import { Input } from "./input.js";
import { privateExchange, relayAt } from "./network.js";
import { type Family, Node } from "./node.js";
import { Output } from "./output.js";
import { whenThereIsRoom } from "./room.js";
import { FileSystem } from "./wasi/filesystem.js";
import { Snapshot } from "./wasi/snapshot.js";

function post(message: ToPage, transfer: Transferable[] = []): void {
  postMessage(message, transfer);
}

/** Runs the job, and tells the page how it goes. */
export function coordinate(job: Job, engine: WebAssembly.Module): void {
  const early: MessageEvent<ToCoordinator>[] = [];
  onmessage = (event: MessageEvent<ToCoordinator>): void => void early.push(event);
  whenThereIsRoom(() => initSync({ module: engine }))
    .then(async () => {
      const coordinator = new Coordinator(job, engine);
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
  readonly #family: Family;
  readonly #snapshot: Snapshot;
  readonly #nodes: Node[];

  constructor(job: Job, engine: WebAssembly.Module) {
    const { name, ranks, nodes, node, relay, maxMemory, collectives, verbose, debugging } = job;
    const [cores, began] = [navigator.hardwareConcurrency, performance.timeOrigin];
    const place = { nodes, node, job: job.job, isOpen: relay !== undefined };
    const plan: Plan = {
      name,
      ranks,
      ...place,
      cores,
      began,
      maxMemory,
      collectives,
      verbose,
      debugging,
    };
    const programs = check(job, plan);
    const compiled: Promise<WebAssembly.Module>[] = [];
    const files = new FileSystem(job.maxFileBytes);
    const dial = relay === undefined ? privateExchange() : relayAt(relay);
    this.#snapshot = new Snapshot(files, job.entries);
    this.#family = {
      job,
      plan,
      engine,
      programs,
      compile: (program): Promise<WebAssembly.Module> =>
        (compiled[program] ??= compile(job, programs, program)),
      dial: programs.meetsOthers ? dial : undefined,
      files,
      output: new Output((pieces) => {
        post({ type: "output", pieces });
      }),
      input: new Input(() => {
        post({ type: "wantInput" });
      }),
      running: plan.isOpen ? Math.ceil(ranks / nodes) : ranks,
      nextVoice: ranks,
    };
    const parts = [{ program: 0, args: [name, ...job.args], ranks }];
    const length = plan.isOpen ? 1 : nodes;
    this.#nodes = Array.from({ length }, () => new Node(this.#family, parts));
  }

  async run(): Promise<void> {
    const { plan, output } = this.#family;
    const verdicts = Promise.all(this.#nodes.map((node) => node.verdict));
    // The wait for other nodes counts as part of the job.
    if (plan.isOpen) await this.#family.compile(0).then(post.bind(null, { type: "started" }, []));
    const preparing = this.#nodes.map((node, at) => node.prepare(plan.isOpen ? plan.node : at));
    await Promise.race([Promise.all(preparing), verdicts]);
    if (!plan.isOpen) post({ type: "started" });
    for (const node of this.#nodes) node.go();

    const [verdict] = (await verdicts) as [Verdict];
    const traced = plan.debugging.trace ? trace(this.#family) : undefined;
    const changes = this.#snapshot.changes();
    const buffers = changes.flatMap((it) => (it.kind === "file" ? [it.bytes.buffer] : []));
    post({ type: "done", pieces: output.close(), verdict, changes, traced }, buffers);
  }

  fromPage(message: ToCoordinator): void {
    if (message.type === "input") this.#family.input.supply(message.bytes);
    if (message.type === "delivered") this.#family.output.delivered();
    if (message.type === "stop") for (const node of this.#nodes) node.end(message.timeout);
  }
}

function trace({ programs, job }: Family): Traced {
  const { rows, profile, file } = programs.trace(job.wantsTraceFile);
  const blob = (bytes: Uint8Array): Blob =>
    new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "application/json" });
  return { rows: blob(rows), profile, file: blob(file) };
}

function check(job: Job, plan: Plan): Programs {
  try {
    const programs = new Programs(JSON.stringify(plan), job.module);
    for (const [name, module] of job.spawnable) programs.add(name, module);
    programs.setSources(JSON.stringify(job.sources));
    return programs;
  } catch (error) {
    throw new StartError((error as Error).message);
  }
}

async function compile(job: Job, programs: Programs, index: number): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(programs.guest(index) as Uint8Array<ArrayBuffer>);
  } catch (error) {
    // The offset in the message should be one in the user's file.
    const original = WebAssembly.compile(job.spawnable[index - 1]?.[1] ?? job.module);
    const cause = await original.then(() => error).catch((own: unknown) => own);
    throw new StartError(programs.refusal(index, (cause as Error).message));
  }
}
