// The WASI calls that a guest's own worker answers. The coordinator serves the rest.

import type { RankSetup } from "../../protocol.js";
import type { RpcSlot } from "../rpc.js";
import { Clock, Errno, Event, nanoseconds, realTime } from "./abi.js";
import type { GuestMemory } from "./memory.js";

/** The step of a browser's clock on an isolated page, at its coarsest. */
const RESOLUTION_NS = 20_000;
/** What one `getRandomValues` gives at most. */
const RANDOM_BYTES = 65536;
const MOST_SUBSCRIPTIONS = 4096;
const LONGEST_WAIT_MS = 3_600_000;
/** Where ranks outnumber cores, one that yields takes a nap after this many yields. */
const YIELDS_PER_NAP = 16;
const A_CENTURY_NS = 100 * 365 * 24 * 3600e9;
const NAP_MS = 0.02;

export type Calls = Record<string, (...args: never[]) => number>;
type Forward = (name: string, ...args: number[]) => number;

/** Unwinds a guest that exits. */
export class Exit extends Error {
  readonly status: number;

  constructor(status: number) {
    super("exit");
    this.status = status;
  }
}

/** The engine's functions for a job with a seed. */
export interface Schedule {
  draw: () => number;
  pause: (nanoseconds: bigint) => void;
  scheduledTime: (calendar: boolean) => bigint | undefined;
  scheduledProcessorTime: () => bigint | undefined;
}

export interface LocalContext extends Pick<RankSetup, "args" | "env" | "config"> {
  /** How many the node has. */
  ranks: number;
  memory: GuestMemory;
  rpc: RpcSlot;
  schedule: Schedule;
  /** A worker has no clock of its processor time, so this gives the milliseconds outside its waits. */
  processorTime: (ofRank: boolean) => number;
}

export function localCalls(setup: LocalContext, forward: Forward): Calls {
  const { memory, rpc, schedule } = setup;
  const [args_sizes_get, args_get] = strings(memory, setup.args);
  const variables = setup.env.map((pair) => pair.join("="));
  const [environ_sizes_get, environ_get] = strings(memory, variables);
  const began = nanoseconds(setup.config.began);
  // With a seed, clocks, sleeps and random numbers are the schedule's.
  const seeded = setup.config.debugging.seed !== undefined;
  const now = (clock: number): bigint =>
    (seeded ? schedule.scheduledTime(clock === Clock.REAL) : undefined) ??
    realTime() - (clock === Clock.REAL ? 0n : began);
  const used = new Map<number, bigint>();
  const processorTime = (clock: number): bigint => {
    const scheduled = seeded ? schedule.scheduledProcessorTime() : undefined;
    const time = scheduled ?? nanoseconds(setup.processorTime(clock === Clock.PROCESS));
    // Rounding must not make it go back.
    if (time >= (used.get(clock) ?? 0n)) used.set(clock, time);
    return used.get(clock) ?? 0n;
  };
  let yields = 0;

  return {
    args_sizes_get,
    args_get,
    environ_sizes_get,
    environ_get,

    clock_res_get(clock: number, result: number): number {
      if (clock > Clock.THREAD) return Errno.BADF;
      memory.setU64(result, RESOLUTION_NS);
      return Errno.SUCCESS;
    },

    clock_time_get(clock: number, _precision: bigint, result: number): number {
      if (clock > Clock.THREAD) return Errno.BADF;
      memory.setU64(result, clock >= Clock.PROCESS ? processorTime(clock) : now(clock));
      return Errno.SUCCESS;
    },

    random_get(address: number, length: number): number {
      const bytes = memory.bytes(address, length);
      if (seeded) bytes.set(bytes.map(() => schedule.draw()));
      else
        for (let at = 0; at < length; at += RANDOM_BYTES) {
          // `getRandomValues` cannot write to shared memory.
          bytes.set(
            crypto.getRandomValues(new Uint8Array(Math.min(length - at, RANDOM_BYTES))),
            at,
          );
        }
      return Errno.SUCCESS;
    },

    sched_yield(): number {
      const naps = setup.ranks > setup.config.cores && ++yields % YIELDS_PER_NAP === 0;
      if (seeded) schedule.pause(0n);
      else rpc.sleep(naps ? NAP_MS : 0);
      return Errno.SUCCESS;
    },

    proc_exit(status: number): never {
      throw new Exit(status | 0);
    },

    poll_oneoff(subscriptions: number, events: number, count: number, stored: number): number {
      if (count < 1 || count > MOST_SUBSCRIPTIONS) return Errno.INVAL;
      const awaited = Array.from({ length: count }, (_, index) =>
        subscription(memory.record(subscriptions + 48 * index, 48), now),
      );
      if (awaited.some((it) => it.type === Event.CLOCK && it.subject > Clock.MONOTONIC)) {
        return Errno.INVAL;
      }
      const isSleep = awaited.every((it) => it.type === Event.CLOCK);
      const happened = seeded && isSleep ? skip(awaited, schedule) : poll(awaited, rpc, forward);
      if (!happened) return Errno.BADF;
      happened.forEach(({ userdata, type }, index) => {
        memory.bytes(events + 32 * index, 32).fill(0);
        const event = memory.record(events + 32 * index, 32);
        event.setBigUint64(0, userdata, true);
        event.setUint8(10, type);
        event.setBigUint64(16, 1n, true);
      });
      memory.setU32(stored, happened.length);
      return Errno.SUCCESS;
    },
  };
}

type Getter = (first: number, second: number) => number;

/** The two calls by which a guest gets a list of strings: their sizes, and then the text. */
function strings(memory: GuestMemory, list: string[]): [Getter, Getter] {
  const encoded = list.map((text) => new TextEncoder().encode(`${text}\0`));
  const total = encoded.reduce((sum, text) => sum + text.length, 0);
  return [
    (count, bytes): number => {
      memory.setU32(count, encoded.length);
      memory.setU32(bytes, total);
      return Errno.SUCCESS;
    },
    (pointers, address): number => {
      for (const [index, text] of encoded.entries()) {
        memory.setU32(pointers + 4 * index, address);
        memory.bytes(address, text.length).set(text);
        address += text.length;
      }
      return Errno.SUCCESS;
    },
  ];
}

interface Subscription {
  userdata: bigint;
  type: number;
  /** A clock or a descriptor. */
  subject: number;
  /** For a clock, its nanoseconds, and when it is due by `performance.now()`. */
  length: number;
  due: number;
}

function subscription(record: DataView, now: (clock: number) => bigint): Subscription {
  const [userdata, type] = [record.getBigUint64(0, true), record.getUint8(8)];
  const subject = record.getUint32(16, true);
  if (type !== Event.CLOCK) return { userdata, type, subject, length: Infinity, due: Infinity };
  const from = record.getUint16(40, true) & 1 ? now(subject) : 0n;
  // One step more, so that a sleep is never short on any rank's coarse clock.
  const length = Number(record.getBigUint64(24, true) - from);
  const due = performance.now() + (length > 0 ? (length + RESOLUTION_NS) / 1e6 : 0);
  return { userdata, type, subject, length, due };
}

/** Sleeps by the schedule's clock, which takes no real time. */
function skip(clocks: Subscription[], schedule: Schedule): Subscription[] {
  const shortest = Math.max(Math.min(...clocks.map((it) => it.length)), 0);
  schedule.pause(BigInt(Math.min(shortest, A_CENTURY_NS)));
  return clocks.filter((it) => it.length <= shortest);
}

/** Blocks until something happens. Returns nothing if a descriptor is bad. */
function poll(awaited: Subscription[], rpc: RpcSlot, forward: Forward): Subscription[] | undefined {
  const ask = (it: Subscription, milliseconds: number): number =>
    forward("poll_descriptor", it.subject, it.type, milliseconds);
  const first = Math.min(...awaited.map((it) => it.due));
  for (;;) {
    const answers = awaited.map((it) => {
      if (it.type !== Event.CLOCK) return ask(it, 0);
      return it.due <= performance.now() ? Errno.SUCCESS : Errno.AGAIN;
    });
    if (answers.includes(Errno.BADF)) return undefined;
    const happened = awaited.filter((_, index) => answers[index] === Errno.SUCCESS);
    if (happened.length > 0) return happened;

    // Standard input is the only descriptor that is ever not ready.
    const input = awaited.find((it) => it.type !== Event.CLOCK);
    const milliseconds = Math.min(first - performance.now(), LONGEST_WAIT_MS);
    if (input) ask(input, Math.max(milliseconds, 1));
    else rpc.sleep(milliseconds);
  }
}
