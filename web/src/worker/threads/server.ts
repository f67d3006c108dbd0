// The worker of a rank with threads. It holds the rank's engine, and makes the calls of the threads'
// workers. The engine decides when each thread starts, waits and goes on.

import {
  callingThread,
  Command,
  doorbell,
  draw,
  endThread,
  hasNoThread,
  jobCommand,
  scheduledProcessorTime,
  scheduledTime,
  serveThreads,
  siteOffset,
  takeThreadStep,
  threadOrder,
  ThreadStep,
  threadWaitState,
} from "#engine";

import type { FromRank, RankSetup } from "../../protocol.js";
import type { Argument, Ending } from "../guest.js";
import { callNames, Channel, Doorbell, newChannels, Slot } from "./channel.js";

/** As in `config.rs`, which has the engine refuse more. */
const MOST_THREADS = 128;
/** How often the server looks for the next call before it sleeps: some tens of microseconds. */
const SPINS = 3000;

type EngineCall = (...args: Argument[]) => Argument | undefined;

const RETURNED: Ending = { status: undefined, trap: undefined, stack: "", pointers: undefined };
const STATES = new Map<ThreadStep, number>([
  [ThreadStep.Yield, Slot.YIELD],
  [ThreadStep.Park, Slot.PARKED],
  [ThreadStep.Exit, Slot.EXIT],
  [ThreadStep.Fail, Slot.FAIL],
]);

export class ThreadServer {
  readonly #post: (message: FromRank) => void;
  readonly #calls: (EngineCall | undefined)[];
  readonly #shared = newChannels(MOST_THREADS);
  readonly #channels: Channel[] = [];
  readonly #doorbell: Doorbell;
  #mustServe = false;
  #hasDescribed = false;
  /** The thread whose call has ended the rank, and which is taking its backtrace. */
  #failed: Channel | undefined;

  constructor(setup: RankSetup, exports: WebAssembly.Exports, post: (message: FromRank) => void) {
    const own = {
      draw,
      scheduledProcessorTime,
      scheduledTime: (it: number): bigint | undefined => scheduledTime(!!it),
    };
    const all = { ...exports, ...own } as unknown as Record<string, EngineCall>;
    this.#calls = callNames(setup.guest).map((name) => all[name]);
    [this.#post, this.#doorbell] = [post, new Doorbell(setup.arena, doorbell())];
  }

  /** Returns how the rank has ended, unless the job has first. */
  run(): Ending | undefined {
    try {
      for (;;) {
        const [rings, command] = [this.#doorbell.rings, jobCommand()];
        if (command === Command.Stop) return undefined;
        if (command === Command.DescribeWait) this.#describeWaits();
        const ending = this.#takeCalls();
        if (ending) return ending;
        const timeout = this.#failed ? Infinity : this.#serve();
        if (!this.#mustServe) this.#awaitRing(rings, timeout);
      }
    } catch (error) {
      // The engine has panicked, and has kept the message.
      return { ...RETURNED, trap: String(error) };
    } finally {
      for (const channel of this.#channels) channel.close();
    }
  }

  #awaitRing(rings: number, milliseconds: number): void {
    for (let spins = SPINS; spins > 0 && this.#doorbell.rings === rings; spins--);
    this.#doorbell.sleepWhile(rings, milliseconds);
  }

  #serve(): number {
    this.#mustServe = false;
    const milliseconds = serveThreads();
    this.#carryOutOrders();
    return milliseconds;
  }

  #takeCalls(): Ending | undefined {
    for (const [thread, channel] of this.#channels.entries()) {
      if (this.#failed && channel !== this.#failed) continue;
      if (channel.state === Slot.CALL) this.#call(thread, channel);
      else if (channel.state === Slot.ENDED) {
        const ending = JSON.parse(channel.text) as Ending | null;
        callingThread(thread);
        if (ending) return ending;
        endThread(thread);
        channel.state = Slot.IDLE;
      } else continue;
      if (hasNoThread()) return RETURNED;
      this.#carryOutOrders();
    }
    return undefined;
  }

  #call(thread: number, channel: Channel): void {
    callingThread(thread);
    const result = this.#calls[channel.function]?.(...channel.values);
    const step = takeThreadStep();
    if (step === ThreadStep.Fail) this.#failed = channel;
    if (step !== ThreadStep.Park) channel.values = result === undefined ? [] : [result];
    channel.state = STATES.get(step) ?? Slot.RETURN;
  }

  #carryOutOrders(): void {
    for (let order; !this.#failed && (order = threadOrder());) {
      const [step, thread = 0, argument = 0] = order as Iterable<ThreadStep>;
      if (step === ThreadStep.Start) this.#start(thread, argument);
      else if (step === ThreadStep.Resume) this.#call(thread, this.#channels[thread] as Channel);
      else this.#mustServe = true;
    }
  }

  #start(thread: number, argument: number): void {
    const isFirst = this.#channels.length === 0;
    // With a seed, threads need not start in the order of their numbers.
    while (this.#channels.length <= thread) {
      this.#channels.push(new Channel(this.#shared, this.#channels.length));
    }
    const place = { channels: this.#shared, doorbell: doorbell(), siteOffset: siteOffset(thread) };
    this.#post({ type: "startThread", thread, argument: isFirst ? undefined : argument, ...place });
  }

  #describeWaits(): void {
    if (this.#hasDescribed) return;
    this.#hasDescribed = true;
    for (const [thread, channel] of this.#channels.entries()) {
      if (channel.state !== Slot.PARKED) continue;
      channel.text = threadWaitState(thread);
      channel.state = Slot.DESCRIBE;
    }
  }
}
