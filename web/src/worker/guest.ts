// What the workers that run a guest share, whether that is a whole rank or one of its threads.

import { Exit, type Calls } from "./wasi/local.js";
import type { Call } from "../protocol.js";
import type { RpcSlot } from "./rpc.js";
import { reasonFor, unwind } from "./unwind.js";
import { FAULT } from "./wasi/abi.js";
import { OutOfBounds } from "./wasi/memory.js";

/** The import modules that are served here and in the coordinator, and not by the engine. */
const SYSTEM_MODULES = ["wasi_snapshot_preview1", "rmpi:system@0.1.0"];
/** The two names that a guest gets as it is rewritten. */
const MEMORY_MODULE = "rmpi-guest";
const REFUSED = "rmpi:refused";

export type Argument = number | bigint;

/** How a guest's code has ended. It is neither trapped nor exited if it has returned. */
export interface Ending {
  status: number | undefined;
  trap: string | undefined;
  /** The browser's stack trace. */
  stack: string;
  /** After a trap of a guest that exports its stack pointer: that pointer's first and last value. */
  pointers: { top: number; last: number } | undefined;
}

export class Guest {
  readonly #rpc: RpcSlot;
  readonly #post: (message: Call | { type: "memoryRefused" }) => void;
  #refused: WebAssembly.Global | undefined;

  constructor(rpc: RpcSlot, post: (message: Call | { type: "memoryRefused" }) => void) {
    [this.#rpc, this.#post] = [rpc, post];
    // A backtrace has up to 100 of the guest's calls, below some of ours.
    Object.assign(Error, { stackTraceLimit: 128 });
  }

  /** Has the coordinator serve a call. */
  readonly forward = (name: string, ...args: Argument[]): number => {
    this.#reportRefusal();
    const errno = this.#rpc.call(() => {
      this.#post({ type: "call", name, args });
    });
    if (errno === FAULT) throw new OutOfBounds();
    return errno;
  };

  /** `engine` gives the function for an import of `rmpi:mpi`, by its module, a `#` and its name. */
  imports(
    module: WebAssembly.Module,
    memory: WebAssembly.Memory,
    local: Calls,
    engine: (name: string) => WebAssembly.ImportValue | undefined,
  ): WebAssembly.Imports {
    const wasi =
      (name: string) =>
      (...signed: Argument[]): number => {
        const args = signed.map((arg) => (typeof arg === "number" ? arg >>> 0 : arg));
        try {
          return local[name]?.(...(args as never[])) ?? this.forward(name, ...args);
        } catch (error) {
          return unwind(error);
        }
      };
    const imports: WebAssembly.Imports = { [MEMORY_MODULE]: { memory } };
    for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
      if (kind !== "function") continue;
      const supplied = SYSTEM_MODULES.includes(from) ? wasi(name) : engine(`${from}#${name}`);
      if (supplied) (imports[from] ??= {})[name] = supplied;
    }
    return imports;
  }

  /** Makes an instance, and lets `start` run it to its end. */
  run(instantiate: () => WebAssembly.Instance, start: (it: WebAssembly.Exports) => void): Ending {
    const ending: Ending = { status: undefined, trap: undefined, stack: "", pointers: undefined };
    let pointers = (): Ending["pointers"] => undefined;
    try {
      const { exports } = instantiate();
      this.#refused = exports[REFUSED] as WebAssembly.Global | undefined;
      pointers = watchStack(exports);
      start(exports);
    } catch (caught) {
      const error = reasonFor(caught);
      if (error instanceof Exit) [ending.status, ending.stack] = [error.status, error.stack ?? ""];
      else if (error instanceof Error)
        [ending.trap, ending.stack] = [error.message, error.stack ?? ""];
      else ending.trap = "an exception was not caught";
      if (error instanceof WebAssembly.RuntimeError) ending.pointers = pointers();
    }
    this.#reportRefusal();
    return ending;
  }

  #reportRefusal(): void {
    if (!this.#refused?.value) return;
    this.#refused = undefined;
    this.#post({ type: "memoryRefused" });
  }
}

function watchStack({ __stack_pointer: pointer }: WebAssembly.Exports): () => Ending["pointers"] {
  if (!(pointer instanceof WebAssembly.Global) || !/number|bigint/.test(typeof pointer.value)) {
    return () => undefined;
  }
  const read = (): number => Number(pointer.value) >>> 0;
  const top = read();
  return () => ({ top, last: read() });
}
