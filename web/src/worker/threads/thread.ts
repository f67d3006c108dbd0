// The worker of a rank's thread. It has an instance of the guest and no engine, so it takes none of the
// tab's memories. When its thread has ended, it runs the next that gets the same number.

import type { FromRank, StartThread, ThreadSetup } from "../../protocol.js";
import { type Argument, type Ending, Guest } from "../guest.js";
import { RpcSlot } from "../rpc.js";
import { unwind } from "../unwind.js";
import { warmUp } from "../warm-up.js";
import { localCalls } from "../wasi/local.js";
import { GuestMemory } from "../wasi/memory.js";
import { callNames, Channel, Doorbell, PAUSE, Slot } from "./channel.js";

/** How often a thread looks for the server's answer before it sleeps: some tens of microseconds. */
const SPINS = 3000;
/** A thread that polls takes a nap after so many polls, since the one that it waits for may need its core. */
const [POLLS_PER_NAP, NAP_MS] = [16, 0.02];

const post: (message: FromRank) => void = postMessage.bind(self);

export function setUpThread(setup: ThreadSetup): void {
  onmessage = ({ data }: MessageEvent<StartThread>): void => {
    new Thread(setup, data).run();
  };
}

class Thread {
  readonly #setup: ThreadSetup;
  readonly #start: StartThread;
  readonly #rpc: RpcSlot;
  readonly #channel: Channel;
  readonly #doorbell: Doorbell;
  readonly #names: string[];
  #polls = 0;
  /** Whether the server knows of its end already. */
  #hasExited = false;

  constructor(setup: ThreadSetup, start: StartThread) {
    [this.#setup, this.#start, this.#names] = [setup, start, callNames(setup.guest)];
    this.#rpc = new RpcSlot(setup.rpc);
    this.#channel = new Channel(start.channels, start.thread);
    this.#doorbell = new Doorbell(setup.arena, start.doorbell);
    this.#rpc.onBlock = (isBlocked): void => {
      this.#channel.isRunning = !isBlocked;
    };
  }

  run(): void {
    const { thread, argument, siteOffset } = this.#start;
    const guest = new Guest(this.#rpc, post);
    const imports = this.#imports(guest);
    const instantiate = (): WebAssembly.Instance =>
      new WebAssembly.Instance(this.#setup.guest, imports);
    this.#channel.isRunning = true;
    const ending = guest.run(instantiate, (exports) => {
      (exports["rmpi:site-offset"] as WebAssembly.Global).value = siteOffset;
      if (argument === undefined) {
        warmUp(exports, this.#rpc.sleep.bind(this.#rpc));
        (exports._start as () => void)();
      } else (exports.wasi_thread_start as (...args: number[]) => void)(thread, argument);
    });
    this.#channel.isRunning = false;
    if (!this.#hasExited) this.#report(ending);
  }

  #report(ending: Ending): void {
    const isFirst = this.#start.argument === undefined;
    const hasReturned = ending.status === undefined && ending.trap === undefined;
    // A later thread's stack lies anywhere in the heap.
    if (ending.pointers && !isFirst) ending.pointers.top = 2 ** 32 - 1;
    const whole = { ...ending, stack: ending.stack.slice(0, 32_000) };
    this.#channel.text = JSON.stringify(hasReturned && !isFirst ? null : whole);
    this.#channel.state = Slot.ENDED;
    this.#doorbell.ring();
  }

  #imports(guest: Guest): WebAssembly.Imports {
    const [setup, channel, { channels }] = [this.#setup, this.#channel, this.#start];
    const earlier = channel.processorTime;
    const processorTime = (ofRank: boolean): number =>
      ofRank ? Channel.processorTime(channels) : channel.processorTime - earlier;
    const schedule = {
      draw: this.#bind("draw") as () => number,
      pause: this.#bind(PAUSE),
      scheduledTime: (calendar: boolean): bigint =>
        this.#bind("scheduledTime")(Number(calendar)) as bigint,
      scheduledProcessorTime: this.#bind("scheduledProcessorTime") as () => bigint,
    };
    const [memory, rpc] = [new GuestMemory(setup.memory), this.#rpc];
    // There is no telling how many threads the ranks have, so one that yields takes its naps.
    const context = { ...setup, ranks: Infinity, memory, rpc, schedule, processorTime };
    const local = localCalls(context, guest.forward);
    return guest.imports(setup.guest, setup.memory, local, (name) => this.#bind(name));
  }

  #bind(name: string): (...args: Argument[]) => Argument | undefined {
    const number = this.#names.indexOf(name);
    return (...args) => this.#call(number, args);
  }

  #call(number: number, args: Argument[]): Argument | undefined {
    const channel = this.#channel;
    if (this.#hasExited) unwind(new Error("the thread has ended"));
    [channel.function, channel.values] = [number, args];
    channel.state = Slot.CALL;
    this.#doorbell.ring();
    const state = channel.isClosed ? Slot.EXIT : this.#awaitAnswer();
    this.#hasExited = state === Slot.EXIT;
    if (state === Slot.EXIT || state === Slot.FAIL) unwind(new Error("the thread has ended"));
    if (state === Slot.YIELD && ++this.#polls % POLLS_PER_NAP === 0) this.#rpc.sleep(NAP_MS);
    return channel.values[0];
  }

  #awaitAnswer(): number {
    const channel = this.#channel;
    for (let spins = SPINS; ; spins--) {
      const { state } = channel;
      if (state === Slot.DESCRIBE) {
        const [slot, wait, stack] = [this.#setup.slot, channel.text, new Error().stack ?? ""];
        post({ type: "rankBlocked", slot, wait, stack });
        channel.replaceState(state, Slot.PARKED);
      } else if (state !== Slot.CALL && state !== Slot.PARKED) return state;
      else if (spins < 0) {
        channel.isRunning = false;
        channel.sleepWhile(state);
        channel.isRunning = true;
      }
    }
  }
}
