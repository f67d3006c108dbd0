// One node of a job: its ranks' workers, its agent, and the jobs that it spawns.

import { Caller, Monitor, type Programs, stoppedEarly } from "#engine";

import type { FromRank, Job, Layout, Part, Plan, ToRank, Verdict } from "../protocol.js";
import { type NoticeFacts, StartError } from "../types.js";
import { Input } from "./input.js";
import { Line } from "./line.js";
import { type Dial, Link } from "./network.js";
import type { Output } from "./output.js";
import { whenThereIsRoom } from "./room.js";
import type { FileSystem } from "./wasi/filesystem.js";
import { GuestMemory } from "./wasi/memory.js";
import { Server } from "./wasi/server.js";

/** The time between looks for a deadlock. */
const LOOK_MS = 50;

/** What a job's nodes in this tab share with each other, and with the jobs that they spawn. */
export interface Family {
  job: Job;
  plan: Plan;
  engine: WebAssembly.Module;
  programs: Programs;
  compile(program: number): Promise<WebAssembly.Module>;
  dial: Dial | undefined;
  files: FileSystem;
  output: Output;
  input: Input;
  /** How many ranks run in the tab. */
  running: number;
  /** Spawned ranks print under the numbers that follow the job's own. */
  nextVoice: number;
}

interface Rank {
  /** Its rank in its job, and the number under which it prints. */
  number: number;
  voice: number;
  worker: Worker;
  line: Line;
  server: Server;
}

export class Node {
  /** Resolves when the node has ended, and the relay knows. */
  readonly verdict: Promise<Verdict>;
  readonly #family: Family;
  readonly #parts: Part[];
  readonly #order: string | undefined;
  readonly #children = new Set<Node>();
  /** Wakes the agent once other events have had their turn. */
  readonly #later = new MessageChannel();
  #ranks: Rank[] = [];
  #link: Link | undefined;
  #monitor: Monitor | undefined;
  #timer: ReturnType<typeof setInterval> | undefined;
  #childFailure: number | undefined;
  #resolve: (verdict: Verdict) => void = String;
  #ended = false;

  /** A spawned job has the order for it. */
  constructor(family: Family, parts: Part[], order?: string) {
    [this.#family, this.#parts, this.#order] = [family, parts, order];
    this.verdict = new Promise((resolve) => (this.#resolve = resolve));
    this.#later.port1.onmessage = this.#pump.bind(this);
  }

  /** Joins the other nodes, and gets the ranks ready to [`go`]. */
  async prepare(index: number | undefined): Promise<void> {
    const { job, plan, engine, programs, output, dial } = this.#family;
    const compiling = this.#parts.map(({ program }) => this.#family.compile(program));
    // Other nodes need not wait for one that cannot run its module.
    if (dial) await Promise.all(compiling);
    if (dial && !this.#ended) {
      const caller = new Caller(programs, job.token, index, this.#order !== undefined);
      this.#link = new Link(dial, caller, (detail) => {
        if (plan.isOpen) output.notice({ kind: "remark", detail });
      });
    }
    const monitor = new Monitor(programs, await this.#link?.seat, this.#order);
    const { firstRank, arenaPages, slots } = JSON.parse(monitor.layout()) as Layout;
    const [spaces, ...guests] = await Promise.all([compileSpaces(monitor), ...compiling]);
    const arena = await allocate(arenaPages, arenaPages);
    const memories: WebAssembly.Memory[] = [];
    for (const slot of slots) memories.push(await allocate(slot.initialPages, slot.mostPages));
    if (this.#ended) return;
    monitor.link(spaces, arena, memories);
    this.#monitor = monitor;

    const firstVoice = this.#order ? this.#family.nextVoice : firstRank;
    if (this.#order) this.#family.nextVoice += slots.length;
    const common = { plan, engine, spaces, arena, memories, env: job.env };
    const joining = slots.map(({ part, role }, slot) => {
      const rank = this.#addRank(firstRank + slot, firstVoice + slot, memories[slot]);
      const [guest, args] = [guests[part] as WebAssembly.Module, this.#parts[part]?.args ?? []];
      const line = rank.line.words;
      tell(rank, { type: "join", ...common, role, guest, args, slot, line });
      return this.#listenTo(rank);
    });
    await Promise.all(joining);
  }

  go(): void {
    if (this.#ended) return;
    this.#monitor?.begin();
    for (const rank of this.#ranks) tell(rank, { type: "go" });
    this.#timer = setInterval(() => {
      this.#monitor?.tick();
      this.#look();
    }, LOOK_MS);
    this.#link?.listen({
      frame: (frame) => {
        this.#monitor?.receive(frame);
        this.#pump();
      },
      lost: (cause) => {
        this.#monitor?.lose(cause);
        this.#look();
      },
    });
    this.#pump();
  }

  /** Ends the node and what it has spawned, with a time-out or else as cancelled, unless the job has ended. */
  end(timeout?: number): void {
    if (this.#ended) return;
    this.#ended = true;
    clearInterval(this.#timer);
    this.#later.port1.close();
    const [{ output }, name] = [this.#family, this.#order && this.#parts[0]?.args[0]];
    const conclusion = this.#monitor?.conclude(timeout, name);
    this.#monitor?.free();
    this.#monitor = undefined;
    for (const { voice, line, server, worker } of this.#ranks.splice(0)) {
      line.close();
      server.closeAll();
      output.showUnfinished(voice);
      // The job's own workers end with this one.
      if (this.#order) worker.terminate();
    }
    for (const detail of conclusion?.remarks ?? []) output.notice({ kind: "remark", detail });
    this.#send(conclusion?.frames ?? []);
    for (const child of this.#children) child.end();
    const verdict = JSON.parse(conclusion?.verdict ?? stoppedEarly(timeout)) as Verdict;
    const closing = [this.#link?.close(), ...[...this.#children].map((child) => child.verdict)];
    void Promise.all(closing.filter((it) => it !== undefined)).then(() => {
      this.#resolve(verdict);
    });
  }

  #addRank(number: number, voice: number, memory: WebAssembly.Memory | undefined): Rank {
    const { job, files, output, input } = this.#family;
    const server = new Server({
      rank: voice,
      memory: new GuestMemory(memory as WebAssembly.Memory),
      files,
      grants: job.grants,
      output,
      input: voice === 0 ? input : Input.empty(),
    });
    const rank = { number, voice, worker: new Worker(location.href), line: new Line(), server };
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
        else if (this.#monitor) this.#fromRank(this.#monitor, rank, data);
      };
    });
  }

  #fromRank(monitor: Monitor, { number, voice, line, server }: Rank, message: FromRank): void {
    const { job, output } = this.#family;
    switch (message.type) {
      case "wake":
        this.#pump();
        break;
      case "call":
        server.serve(message).then(line.answer.bind(line), reportError);
        break;
      case "remark":
        output.notice({ kind: "remark", detail: message.line });
        break;
      case "memoryRefused": {
        const detail = { rank: number, limit: job.maxMemory ?? 0 };
        output.noticeOnce({ kind: "memoryRefused", detail });
        break;
      }
      case "warns": {
        const notice = monitor.warns(number, message.accusation);
        if (notice) output.notice(JSON.parse(notice) as NoticeFacts);
        break;
      }
      case "waits":
        monitor.waits(number, message.stuck, message.stack);
        this.#look();
        break;
      case "ended":
        server.closeAll();
        output.showUnfinished(voice);
        monitor.ended(number, message.ending, message.stack);
        this.#look();
    }
  }

  #send(frames: Uint8Array[]): void {
    for (const frame of frames) this.#link?.send(frame as Uint8Array<ArrayBuffer>);
  }

  /** Lets the agent do its work. */
  #pump(): void {
    const monitor = this.#monitor;
    if (!monitor) return;
    this.#send(monitor.advance());
    if (!monitor.rest()) this.#later.port2.postMessage(undefined);
    if (!monitor.listen()) return;
    for (const order of monitor.takeOrders()) void this.#spawn(order);
    this.#look();
  }

  #look(): void {
    if (this.#monitor?.look(this.#children.size > 0, this.#childFailure)) this.end();
    else this.#pump();
  }

  async #spawn(order: string): Promise<void> {
    const family = this.#family;
    let [child, ranks]: [Node | undefined, number] = [undefined, 0];
    try {
      const parts = JSON.parse(family.programs.partsOf(order, family.running)) as Part[];
      ranks = parts.reduce((sum, part) => sum + part.ranks, 0);
      family.running += ranks;
      child = new Node(family, parts, order);
      this.#children.add(child);
      await child.prepare(undefined);
      if (child.#monitor) this.#monitor?.spawned(order, child.#monitor);
      child.go();
      this.#look();
      const { status, outcome } = await child.verdict;
      if (status !== 0 && outcome.kind !== "cancelled") this.#childFailure ??= status;
    } catch (error) {
      child?.end();
      this.#monitor?.refuse(order, error instanceof Error ? error.message : String(error));
    }
    family.running -= ranks;
    if (child) this.#children.delete(child);
    this.#look();
  }
}

function allocate(initial: number, maximum: number): Promise<WebAssembly.Memory> {
  return whenThereIsRoom(() => new WebAssembly.Memory({ initial, maximum, shared: true }));
}

async function compileSpaces(monitor: Monitor): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(monitor.copyModule() as Uint8Array<ArrayBuffer>);
  } catch (error) {
    const lack = "this browser's WebAssembly lacks multiple memories";
    throw new StartError(`${lack}: ${String(error)}\nUse a current Chromium or Firefox.`);
  }
}

function tell(rank: Rank, message: ToRank): void {
  rank.worker.postMessage(message);
}
