// A rank's worker: the guest, and an engine whose raw exports are the guest's MPI imports.

import { awaitTurn, hasOverflowed, initSync, join, leave } from "#engine";

import type { FromRank, RankSetup } from "../protocol.js";
import { retryWhileOutOfMemory } from "./allocate.js";
import { RpcSlot } from "./rpc.js";
import { FAULT } from "./wasi/abi.js";
import { Exit, localCalls } from "./wasi/local.js";
import { GuestMemory, OutOfBounds } from "./wasi/memory.js";

/** The import modules that are served here and in the coordinator, and not by the engine. */
const SYSTEM_MODULES = ["wasi_snapshot_preview1", "rmpi:system@0.1.0"];
/** The two names that `guest/mod.rs` adds to a guest as it rewrites it. */
const MEMORY_MODULE = "rmpi-guest";
const REFUSED = "rmpi:refused";

const post: (message: FromRank) => void = postMessage.bind(self);

/** Gets ready to run. No rank starts before all are ready. */
export async function setUpRank(setup: RankSetup): Promise<void> {
  const { slot } = setup;
  // A backtrace has up to 100 of the guest's calls, below some of ours.
  Object.assign(Error, { stackTraceLimit: 128 });
  Object.assign(self, {
    rmpiRank: {
      wakeAgent(): void {
        post({ type: "wakeAgent" });
      },
      log(line: string): void {
        post({ type: "log", line });
      },
      warn(finding: string): void {
        post({ type: "warning", slot, finding });
      },
      describeWait(wait: string): void {
        post({ type: "rankBlocked", slot, wait, stack: new Error().stack ?? "" });
      },
    },
  });
  try {
    const engine = await retryWhileOutOfMemory(() => initSync({ module: setup.engine }));
    join(setup.config, setup.engineSetup, setup.copy, setup.arena, setup.memories);
    onmessage = (): void => {
      new Rank(setup, engine as unknown as WebAssembly.Exports).run();
    };
    post({ type: "ready" });
  } catch (error) {
    post({ type: "setUpFailed", cause: String(error) });
  }
}

/** Returns a test for a full stack. */
function watchStack(exports: WebAssembly.Exports): () => boolean {
  const pointer = exports.__stack_pointer;
  if (!(pointer instanceof WebAssembly.Global)) {
    return () => false;
  }
  const isLp64 = typeof pointer.value === "bigint";
  if (!isLp64 && typeof pointer.value !== "number") {
    return () => false;
  }
  const read = (): number => Number(pointer.value) >>> 0;
  const top = read();
  return () => hasOverflowed(top, read(), isLp64);
}

class Rank {
  readonly #setup: RankSetup;
  readonly #rpc: RpcSlot;
  readonly #imports: WebAssembly.Imports;
  #refused: WebAssembly.Global | undefined;

  constructor(setup: RankSetup, engine: WebAssembly.Exports) {
    this.#setup = setup;
    this.#rpc = new RpcSlot(setup.rpc);
    const memory = setup.memories[setup.slot] as WebAssembly.Memory;
    const forward = this.#forward.bind(this);
    const local = localCalls(setup, new GuestMemory(memory), this.#rpc, forward);
    const wasi =
      (name: string) =>
      (...signed: (number | bigint)[]): number => {
        const args = signed.map((arg) => (typeof arg === "number" ? arg >>> 0 : arg));
        return local[name]?.(...(args as never[])) ?? forward(name, ...args);
      };

    this.#imports = { [MEMORY_MODULE]: { memory } };
    for (const { module, name } of WebAssembly.Module.imports(setup.guest)) {
      const supplied = SYSTEM_MODULES.includes(module) ? wasi(name) : engine[`${module}#${name}`];
      if (supplied) (this.#imports[module] ??= {})[name] = supplied;
    }
  }

  /** Runs the guest to its end. The worker then idles: one that closed would keep its memories. */
  run(): void {
    let [status, trap, stack]: [number, string | undefined, string] = [0, undefined, ""];
    let isStackFull = (): boolean => false;
    try {
      awaitTurn();
      const { exports } = new WebAssembly.Instance(this.#setup.guest, this.#imports);
      this.#refused = exports[REFUSED] as WebAssembly.Global | undefined;
      isStackFull = watchStack(exports);
      (exports._start as () => void)();
    } catch (error) {
      if (error instanceof Exit) status = error.status;
      else if (error instanceof Error) [trap, stack] = [error.message, error.stack ?? ""];
      else trap = "an exception was not caught";
      if (error instanceof WebAssembly.RuntimeError && isStackFull()) trap = "stack overflow";
    }
    this.#reportRefusal();
    post({ type: "rankEnded", slot: this.#setup.slot, end: leave(status, trap), stack });
  }

  #forward(name: string, ...args: (number | bigint)[]): number {
    this.#reportRefusal();
    const errno = this.#rpc.call(() => {
      post({ type: "call", name, args });
    });
    if (errno === FAULT) throw new OutOfBounds();
    return errno;
  }

  #reportRefusal(): void {
    if (!this.#refused?.value) return;
    this.#refused = undefined;
    post({ type: "memoryRefused" });
  }
}
