// One node of a job. It turns what its ranks' workers and its relay say into events for the node's
// `Monitor`, and carries out the orders that need workers.

import { Monitor, RelayClient, stoppedEarly } from "#engine";
import type { Config, RankLayout, TabJob, Verdict, WorkerEvent, WorkerOrder } from "#engine";

import type { FromRank, Job, RankSetup, StartThread, ToRank } from "../protocol.js";
import { allocate, sizeForEngines } from "./allocate.js";
import { Input } from "./input.js";
import { type Connect, Link } from "./network.js";
import type { Output } from "./output.js";
import { RpcSlot } from "./rpc.js";
import { viewRoutines } from "./views.js";
import { type FileSystem, newTree } from "./wasi/filesystem.js";
import { GuestMemory } from "./wasi/memory.js";
import { Server } from "./wasi/server.js";

const TICK_MS = 50;

/** What a job's nodes in this tab share with each other, and with the jobs that they spawn. */
export interface Resources {
  job: Job;
  config: Config;
  engine: WebAssembly.Module;
  compile: (module: number) => Promise<WebAssembly.Module>;
  /** Undefined if the job communicates only within its one node. */
  connect: Connect | undefined;
  files: FileSystem;
  output: Output;
  input: Input;
}

/** A worker, and the way by which its calls are answered. */
interface Caller {
  worker: Worker;
  rpc: RpcSlot;
}

interface Rank extends RankLayout, Caller {
  server: Server;
  setup: Omit<RankSetup, "rpc">;
  /** By their numbers. */
  threads: Map<number, Caller>;
  hasEnded: boolean;
}

type Running = Exclude<FromRank, { type: "ready" | "setUpFailed" }>;

export class Node {
  /** Resolves when the node and the jobs that it has spawned have ended, and the relay knows. */
  readonly verdict: Promise<Verdict>;
  readonly #resources: Resources;
  readonly #job: TabJob;
  readonly #children = new Set<Node>();
  /** Runs the agent again once other events have had their turn. */
  readonly #later = new MessageChannel();
  readonly #privateTmp = newTree();
  #ranks: Rank[] = [];
  #link: Link | undefined;
  /** There from when all nodes have joined until this one ends. */
  #monitor: Monitor | undefined;
  #timer: ReturnType<typeof setInterval> | undefined;
  #resolve: (verdict: Verdict) => void = String;
  #ended = false;

  constructor(resources: Resources, job: TabJob) {
    [this.#resources, this.#job] = [resources, job];
    this.verdict = new Promise((resolve) => (this.#resolve = resolve));
    this.#later.port1.onmessage = this.#advance.bind(this);
  }

  /** Joins the other nodes, and gets the ranks' workers ready to {@link start}. */
  async prepare(index: number | undefined): Promise<void> {
    const { job, config, engine, output, compile, connect } = this.#resources;
    const compiling = Promise.all(Array.from(this.#job.modules, compile));
    // Other nodes need not wait for one that cannot run its module.
    if (connect) await compiling;
    if (connect && !this.#ended) {
      this.#link = new Link(connect, new RelayClient(this.#job, job.token, index), (detail) => {
        if (config.hasRelay) output.notice({ kind: "remark", detail });
      });
    }
    const identity = await this.#link?.identity;
    if (this.#ended) return;
    const monitor = (this.#monitor = new Monitor(this.#job, identity));
    const { arenaPages, ranks } = monitor.layout();
    const [copy] = await Promise.all([compileCopyModule(monitor), compiling]);
    const guests = await Promise.all(ranks.map((rank) => compile(rank.module)));
    const allocated = await allocate([sizeForEngines(arenaPages, ranks.length), ...ranks]);
    const [arena, ...memories] = allocated as [WebAssembly.Memory, ...WebAssembly.Memory[]];
    if (this.#monitor !== monitor) return;
    monitor.link(copy, viewRoutines, arena, memories);

    const common = { type: "setUp", config, engine, copy, arena, memories } as const;
    const settingUp = ranks.map((layout, slot) => {
      const guest = guests[slot] as WebAssembly.Module;
      const env = [...new Map([...(layout.variable ? [layout.variable] : []), ...job.env])];
      const rank = this.#addRank({ ...common, ...layout, env, guest, slot });
      tell(rank, { ...rank.setup, rpc: rank.rpc.words });
      return this.#listenTo(rank);
    });
    await Promise.all(settingUp);
  }

  start(): void {
    if (this.#ended) return;
    this.#timer = setInterval(this.#report.bind(this, { type: "tick" }), TICK_MS);
    this.#report({ type: "ready" });
    this.#link?.listen({
      frame: (frame) => {
        this.#monitor?.receive(frame);
        this.#advance();
      },
      lost: (cause) => {
        this.#report({ type: "relayLost", cause });
      },
    });
  }

  /** Stops the job after a time-out of so many seconds, or else cancels it. */
  stop(timeout?: number): void {
    if (!this.#monitor && !this.#ended) this.#end(stoppedEarly(timeout));
    this.#report({ type: "interrupted", timeout });
  }

  /** Sends a signal to the ranks that handle it, in spawned jobs too. Returns whether any does. */
  signal(number: number): boolean {
    const children = [...this.#children].map((child) => child.signal(number));
    return [this.#monitor?.signal(number), ...children].includes(true);
  }

  #report(event: WorkerEvent): void {
    this.#monitor?.handle(event);
    this.#advance();
  }

  #advance(): void {
    if (!this.#monitor) return;
    const monitor = this.#monitor;
    for (const frame of monitor.advance()) this.#link?.send(frame as Uint8Array<ArrayBuffer>);
    if (!monitor.prepareToSleep()) this.#later.port2.postMessage(undefined);
    for (let order; !this.#ended && (order = monitor.poll());) this.#carryOut(order);
  }

  #carryOut(order: WorkerOrder): void {
    switch (order.type) {
      case "startRanks":
        for (const rank of this.#ranks) tell(rank, { type: "start" });
        break;
      case "spawn":
        void this.#spawn(order.detail);
        break;
      case "stopSpawnedJobs":
        for (const child of this.#children) child.stop();
        break;
      case "notify":
        this.#resources.output.notice(order.detail);
        break;
      case "end":
        this.#end(order.detail);
    }
  }

  #end(verdict: Verdict): void {
    this.#ended = true;
    clearInterval(this.#timer);
    this.#later.port1.close();
    this.#monitor?.free();
    this.#monitor = undefined;
    for (const rank of this.#ranks.splice(0)) {
      rank.rpc.close();
      this.#close(rank);
      // The launched job's workers end with the coordinator.
      if (this.#job.isSpawned) rank.worker.terminate();
    }
    this.#resources.files.empty(this.#privateTmp);
    const closing = [this.#link?.close(), ...[...this.#children].map((child) => child.verdict)];
    void Promise.all(closing.filter((it) => it !== undefined)).then(() => {
      this.#resolve(verdict);
    });
  }

  /** For a rank that has ended, whose threads may still be computing. */
  #close(rank: Rank): void {
    rank.hasEnded = true;
    for (const { rpc, worker } of rank.threads.values()) {
      rpc.close();
      worker.terminate();
    }
    rank.server.closeAll();
    this.#resources.output.showUnfinished(rank.outputRank);
  }

  async #spawn(number: number): Promise<void> {
    let job: TabJob | undefined, child: Node | undefined, end: WorkerEvent;
    try {
      job = (this.#monitor as Monitor).admit(number);
      this.#children.add((child = new Node(this.#resources, job)));
      await Promise.race([child.prepare(undefined), child.verdict]);
      if (child.#monitor) this.#report({ type: "spawned", number, job: child.#monitor.jobId });
      child.start();
      end = { type: "spawnedJobEnded", status: (await child.verdict).statusForParent };
    } catch (error) {
      child?.stop();
      const why = error instanceof Error ? error.message : String(error);
      end = { type: "spawnFailed", number, why };
    }
    if (child) this.#children.delete(child);
    job?.free();
    this.#report(end);
  }

  #addRank(layout: Rank["setup"]): Rank {
    const memory = layout.memories[layout.slot] as WebAssembly.Memory;
    const { job, files, output, input } = this.#resources;
    const server = new Server({
      rank: layout.outputRank,
      memory: new GuestMemory(memory),
      files,
      grants: job.grants,
      isLp64: layout.isLp64,
      module: job.spawnable[layout.module - 1]?.[1] ?? job.module,
      privateTmp: this.#privateTmp,
      output,
      input: layout.outputRank === 0 ? input : Input.empty(),
    });
    const rank = {
      ...layout,
      ...newCaller(),
      server,
      setup: layout,
      threads: new Map(),
      hasEnded: false,
    };
    this.#ranks.push(rank);
    return rank;
  }

  /** Resolves when the rank's worker is ready. */
  #listenTo(rank: Rank): Promise<void> {
    return new Promise((resolve, reject) => {
      rank.worker.onerror = (): void => {
        reject(new Error("a worker failed to start"));
      };
      rank.worker.onmessage = ({ data }: MessageEvent<FromRank>): void => {
        if (data.type === "setUpFailed") reject(new Error(data.cause));
        else if (data.type === "ready") resolve();
        else this.#fromRank(rank, rank, data);
      };
    });
  }

  #startThread(rank: Rank, start: StartThread): void {
    const known = rank.threads.get(start.thread);
    const thread = known ?? newCaller();
    if (!known) {
      rank.threads.set(start.thread, thread);
      const { config, slot, args, env, guest, arena, memories } = rank.setup;
      const own = { memory: memories[slot] as WebAssembly.Memory, rpc: thread.rpc.words };
      tell(thread, { type: "setUpThread", config, slot, args, env, guest, arena, ...own });
      thread.worker.onmessage = ({ data }: MessageEvent<Running>): void => {
        this.#fromRank(rank, thread, data);
      };
      thread.worker.onerror = (): void => {
        this.#report({ type: "startFailed", cause: "the worker of a thread has failed" });
      };
    }
    tell(thread, start);
  }

  #fromRank(rank: Rank, { rpc }: Caller, message: Running): void {
    if (rank.hasEnded) return;
    const { job, output } = this.#resources;
    switch (message.type) {
      case "call":
        rank.server.serve(message).then(rpc.answer.bind(rpc), reportError);
        return;
      case "startThread":
        this.#startThread(rank, message);
        return;
      case "log":
        output.notice({ kind: "remark", detail: message.line });
        return;
      case "memoryRefused": {
        const detail = { rank: rank.worldRank, limit: job.maxMemory ?? 0 };
        if (job.maxMemory) output.noticeOnce({ kind: "memoryRefused", detail });
        return;
      }
      case "wakeAgent":
        this.#advance();
        return;
      case "rankEnded":
        this.#close(rank);
    }
    this.#report(message);
  }
}

/** WebKit lets a module import only one memory, and Firefox 100. */
function compileCopyModule(monitor: Monitor): Promise<WebAssembly.Module> {
  const compile = (usesViews: boolean): Promise<WebAssembly.Module> =>
    WebAssembly.compile(monitor.copyModule(usesViews) as Uint8Array<ArrayBuffer>);
  return compile(false).catch(() => compile(true));
}

function newCaller(): Caller {
  return { worker: new Worker(location.href), rpc: new RpcSlot() };
}

function tell({ worker }: Caller, message: ToRank): void {
  worker.postMessage(message);
}
