// A job's coordinator: it starts the ranks, serves their files and streams, and sees the job end.
// It never blocks, or the workers that it starts would not run.

import { initSync, Monitor } from "#engine";

import type { FromRank, Job, Plan, ToCoordinator, ToPage, ToRank, Verdict } from "../protocol.js";
import { StartError } from "../types.js";
import { Input } from "./input.js";
import { Line } from "./line.js";
import { Output } from "./output.js";
import { whenThereIsRoom } from "./room.js";
import { FileSystem } from "./wasi/filesystem.js";
import { GuestMemory } from "./wasi/memory.js";
import { Server } from "./wasi/server.js";
import { Snapshot } from "./wasi/snapshot.js";

/** The time between looks for a deadlock. */
const LOOK_MS = 50;

function post(message: ToPage, transfer: Transferable[] = []): void {
  postMessage(message, transfer);
}

/** Runs the job, and tells the page how it goes. */
export function coordinate(job: Job, engine: WebAssembly.Module): void {
  const early: MessageEvent<ToCoordinator>[] = [];
  onmessage = (event: MessageEvent<ToCoordinator>): void => void early.push(event);
  whenThereIsRoom(() => initSync({ module: engine }))
    .then(async () => {
      const coordinator = new Coordinator(job);
      const receive = ({ data }: MessageEvent<ToCoordinator>): void => {
        coordinator.fromPage(data);
      };
      onmessage = receive;
      early.forEach(receive);
      await coordinator.start(engine);
    })
    .catch((error: unknown) => {
      const advice = "Use fewer ranks, or let the tab's other jobs end first.";
      const full = `the browser has no room for ${String(job.ranks)} ranks: ${String(error)}`;
      const message = error instanceof StartError ? error.message : `${full}\n${advice}`;
      post({ type: "refused", message });
    });
}

interface Rank {
  slot: number;
  worker: Worker;
  line: Line;
  server: Server;
}

class Coordinator {
  readonly #job: Job;
  readonly #plan: Plan;
  readonly #monitor: Monitor;
  readonly #files: FileSystem;
  readonly #snapshot: Snapshot;
  readonly #output: Output;
  readonly #input: Input;
  readonly #ranks: Rank[] = [];
  #ended = false;

  constructor(job: Job) {
    const { name, ranks, maxMemory, collectives, verbose } = job;
    const id = [...crypto.getRandomValues(new Uint32Array(2))];
    const [cores, began] = [navigator.hardwareConcurrency, performance.timeOrigin];
    this.#job = job;
    this.#plan = { id, name, ranks, cores, began, maxMemory, collectives, verbose };
    try {
      this.#monitor = new Monitor(JSON.stringify(this.#plan), job.module);
    } catch (error) {
      throw new StartError((error as Error).message);
    }
    this.#files = new FileSystem(job.maxFileBytes);
    this.#snapshot = new Snapshot(this.#files, job.entries);
    this.#output = new Output(this.#monitor, (pieces) => {
      post({ type: "output", pieces });
    });
    this.#input = new Input(() => {
      post({ type: "wantInput" });
    });
  }

  async start(engine: WebAssembly.Module): Promise<void> {
    const [job, plan, monitor] = [this.#job, this.#plan, this.#monitor];
    const [guest, spaces] = await Promise.all([this.#compileGuest(), this.#compileSpaces()]);
    const allocate = (initial: number, maximum: number): Promise<WebAssembly.Memory> =>
      whenThereIsRoom(() => new WebAssembly.Memory({ initial, maximum, shared: true }));
    const arena = await allocate(monitor.arenaPages, monitor.arenaPages);
    const memories: WebAssembly.Memory[] = [];
    while (memories.length < job.ranks) {
      memories.push(await allocate(monitor.initialPages, monitor.mostPages));
    }
    monitor.link(spaces, arena, memories);

    const { neverCancels } = monitor;
    const common = { plan, neverCancels, engine, spaces, guest, arena, memories, env: job.env };
    const args = [job.name, ...job.args];
    const joining = memories.map((memory, slot) => {
      const rank = this.#addRank(slot, memory);
      tell(rank, { type: "join", ...common, args, slot, line: rank.line.words });
      return this.#listenTo(rank);
    });
    await Promise.all(joining);
    if (this.#ended) return;
    post({ type: "started" });
    for (const rank of this.#ranks) tell(rank, { type: "go" });
    setInterval(this.#look.bind(this), LOOK_MS);
  }

  fromPage(message: ToCoordinator): void {
    if (message.type === "input") this.#input.supply(message.bytes);
    if (message.type === "delivered") this.#output.delivered();
    if (message.type === "stop") this.#end(message.timeout);
  }

  async #compileGuest(): Promise<WebAssembly.Module> {
    try {
      return await WebAssembly.compile(this.#monitor.takeGuest() as Uint8Array<ArrayBuffer>);
    } catch (error) {
      // The offset in the message should be one in the user's file.
      const original = WebAssembly.compile(this.#job.module);
      const cause = await original.then(() => error).catch((own: unknown) => own);
      throw new StartError(this.#monitor.refusal((cause as Error).message));
    }
  }

  async #compileSpaces(): Promise<WebAssembly.Module> {
    try {
      return await WebAssembly.compile(this.#monitor.copyModule() as Uint8Array<ArrayBuffer>);
    } catch (error) {
      const lack = "this browser's WebAssembly lacks multiple memories";
      throw new StartError(`${lack}: ${String(error)}\nUse a current Chromium or Firefox.`);
    }
  }

  #addRank(slot: number, memory: WebAssembly.Memory): Rank {
    const server = new Server({
      rank: slot,
      memory: new GuestMemory(memory),
      files: this.#files,
      grants: this.#job.grants,
      output: this.#output,
      input: slot === 0 ? this.#input : Input.empty(),
    });
    const rank = { slot, worker: new Worker(location.href), line: new Line(), server };
    this.#ranks.push(rank);
    return rank;
  }

  /** Resolves when the rank is ready. */
  #listenTo(rank: Rank): Promise<void> {
    return new Promise((resolve, reject) => {
      rank.worker.onerror = (): void => {
        reject(new Error("a worker failed to start"));
      };
      rank.worker.onmessage = ({ data }: MessageEvent<FromRank>): void => {
        if (data.type === "noRoom") reject(new Error(data.cause));
        else if (data.type === "ready") resolve();
        else if (!this.#ended) this.#fromRank(rank, data);
      };
    });
  }

  #fromRank({ slot, line, server }: Rank, message: FromRank): void {
    switch (message.type) {
      case "call":
        server.serve(message).then(line.answer.bind(line), reportError);
        break;
      case "remark":
        this.#output.notice({ kind: "remark", detail: message.line });
        break;
      case "memoryRefused": {
        const detail = { rank: slot, limit: this.#job.maxMemory ?? 0 };
        this.#output.noticeOnce({ kind: "memoryRefused", detail });
        break;
      }
      case "waits":
        this.#monitor.waits(slot, message.awaited, message.stack);
        this.#look();
        break;
      case "ended":
        server.closeAll();
        this.#output.showUnfinished(slot);
        this.#monitor.ended(slot, message.ending, message.stack);
        this.#look();
    }
  }

  #look(): void {
    if (!this.#ended && this.#monitor.look()) this.#end(undefined);
  }

  #end(timeout: number | undefined): void {
    if (this.#ended) return;
    this.#ended = true;
    const verdict = JSON.parse(this.#monitor.conclude(timeout)) as Verdict;
    for (const { slot, line } of this.#ranks) {
      line.close();
      this.#output.showUnfinished(slot);
    }
    if (verdict.remark) this.#output.notice(verdict.remark);
    const changes = this.#snapshot.changes();
    const buffers = changes.flatMap((it) => (it.kind === "file" ? [it.bytes.buffer] : []));
    post({ type: "done", pieces: this.#output.close(), verdict, changes }, buffers);
  }
}

function tell(rank: Rank, message: ToRank): void {
  rank.worker.postMessage(message);
}
