// The shared memory through which a rank's threads call its server. Each thread has a slot, which holds
// one call at a time. A thread cannot return to its event loop in a call, nor can the server, so nothing
// here is a message.

import type { Argument } from "../guest.js";

/** What a slot holds. */
export const Slot = {
  IDLE: 0,
  /** From the thread. */
  CALL: 1,
  /** From the server, which makes that call again when the thread is resumed. */
  PARKED: 2,
  RETURN: 3,
  YIELD: 4,
  /** The thread must unwind: it exits, or its rank has ended. */
  EXIT: 5,
  /** The thread must unwind, and say where it was. */
  FAIL: 6,
  /** The thread must tell the coordinator where it waits. The text says what for. */
  DESCRIBE: 7,
  /** From the thread, whose code has ended as the text says. */
  ENDED: 8,
} as const;

/** The server's own functions. Those of the module's imports follow. */
export const OWN_CALLS = ["draw", "scheduledTime", "scheduledProcessorTime"] as const;
export const PAUSE = "rmpi:mpi/threads@0.1.0#pause";

// A slot's words of 32 bits.
const [STATE, FUNCTION, COUNT, WIDE, TEXT_BYTES, IS_ASLEEP, IS_CLOSED] = [0, 1, 2, 3, 4, 5, 6];
// Its cells of 64 bits.
const [USED, RUNNING_SINCE, FIRST_VALUE] = [4, 5, 6];
const MOST_VALUES = 19;
const TEXT_START = 8 * (FIRST_VALUE + MOST_VALUES);
const SLOT_BYTES = 64 << 10;

/** The names by which the threads call the engine, in the order of their numbers. */
export function callNames(guest: WebAssembly.Module): string[] {
  const imports = WebAssembly.Module.imports(guest).map(({ module, name }) => `${module}#${name}`);
  return [...OWN_CALLS, ...new Set(imports)];
}

/** Room for so many threads. Pages that no thread touches take no memory. */
export function newChannels(threads: number): SharedArrayBuffer {
  return new SharedArrayBuffer(threads * SLOT_BYTES);
}

/** Milliseconds on a clock that all workers share. */
function now(): number {
  return performance.timeOrigin + performance.now();
}

export class Channel {
  readonly #words: Int32Array<SharedArrayBuffer>;
  readonly #numbers: Float64Array<SharedArrayBuffer>;
  readonly #integers: BigInt64Array<SharedArrayBuffer>;
  readonly #text: Uint8Array<SharedArrayBuffer>;

  constructor(all: SharedArrayBuffer, thread: number) {
    const start = thread * SLOT_BYTES;
    this.#words = new Int32Array(all, start, TEXT_START / 4);
    this.#numbers = new Float64Array(all, start, TEXT_START / 8);
    this.#integers = new BigInt64Array(all, start, TEXT_START / 8);
    this.#text = new Uint8Array(all, start + TEXT_START, SLOT_BYTES - TEXT_START);
  }

  /** The milliseconds for which all of a rank's threads have run. */
  static processorTime(all: SharedArrayBuffer): number {
    const each = (_: unknown, thread: number): number => new Channel(all, thread).processorTime;
    return Array.from({ length: all.byteLength / SLOT_BYTES }, each).reduce((sum, it) => sum + it);
  }

  get state(): number {
    return Atomics.load(this.#words, STATE);
  }

  /** Publishes all that was written before. */
  set state(state: number) {
    Atomics.store(this.#words, STATE, state);
    if (Atomics.load(this.#words, IS_ASLEEP)) Atomics.notify(this.#words, STATE);
  }

  /** Changes the state unless the other side has, and says whether it did. */
  replaceState(old: number, state: number): boolean {
    return Atomics.compareExchange(this.#words, STATE, old, state) === old;
  }

  /** For the server, whose rank has ended: unwinds the thread, now or in its next call. */
  close(): void {
    Atomics.store(this.#words, IS_CLOSED, 1);
    this.state = Slot.EXIT;
  }

  get isClosed(): boolean {
    return Atomics.load(this.#words, IS_CLOSED) !== 0;
  }

  /** For the thread: sleeps unless the state has changed. */
  sleepWhile(state: number): void {
    Atomics.store(this.#words, IS_ASLEEP, 1);
    Atomics.wait(this.#words, STATE, state);
    Atomics.store(this.#words, IS_ASLEEP, 0);
  }

  /** The number of the function that is called. */
  get function(): number {
    return this.#words[FUNCTION] ?? 0;
  }

  set function(number: number) {
    this.#words[FUNCTION] = number;
  }

  /** A call's arguments, or its result if it has one. */
  get values(): Argument[] {
    const [count = 0, wide = 0, values] = [this.#words[COUNT], this.#words[WIDE], [] as Argument[]];
    for (let at = 0; at < count; at++) {
      values.push(((wide >> at) & 1 ? this.#integers : this.#numbers)[FIRST_VALUE + at] ?? 0);
    }
    return values;
  }

  set values(values: Argument[]) {
    let wide = 0;
    values.forEach((value, at) => {
      if (typeof value === "number") this.#numbers[FIRST_VALUE + at] = value;
      else [this.#integers[FIRST_VALUE + at], wide] = [value, wide | (1 << at)];
    });
    [this.#words[COUNT], this.#words[WIDE]] = [values.length, wide];
  }

  /** It is cut off after about 64 KiB. */
  get text(): string {
    return new TextDecoder().decode(this.#text.slice(0, this.#words[TEXT_BYTES]));
  }

  set text(text: string) {
    const bytes = new TextEncoder().encode(text).subarray(0, this.#text.length);
    this.#text.set(bytes);
    this.#words[TEXT_BYTES] = bytes.length;
  }

  /** The milliseconds for which this slot's threads have run. */
  get processorTime(): number {
    const [used = 0, since = 0] = [this.#numbers[USED], this.#numbers[RUNNING_SINCE]];
    return used + (since ? now() - since : 0);
  }

  /** For the thread: starts or stops that clock. */
  set isRunning(isRunning: boolean) {
    const used = this.processorTime;
    this.#numbers[RUNNING_SINCE] = isRunning ? now() : 0;
    this.#numbers[USED] = used;
  }
}

/** The word in the arena on which a rank's server sleeps. */
export class Doorbell {
  readonly #word: Int32Array;

  constructor(arena: WebAssembly.Memory, address: number) {
    this.#word = new Int32Array(arena.buffer, address, 1);
  }

  get rings(): number {
    return Atomics.load(this.#word, 0);
  }

  ring(): void {
    Atomics.add(this.#word, 0, 1);
    Atomics.notify(this.#word, 0);
  }

  sleepWhile(rings: number, milliseconds: number): void {
    Atomics.wait(this.#word, 0, rings, milliseconds);
  }
}
