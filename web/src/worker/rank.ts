// A rank's worker: the guest, and an engine whose raw exports are the guest's MPI imports. A rank with
// threads has only the engine here, and each of its threads has a worker.

import {
  awaitTurn,
  draw,
  hasOverflowed,
  initSync,
  join,
  leave,
  pause,
  scheduledProcessorTime,
  scheduledTime,
  timeAsleep,
} from "#engine";

import type { FromRank, RankSetup } from "../protocol.js";
import { type Ending, Guest } from "./guest.js";
import { RpcSlot } from "./rpc.js";
import { ThreadServer } from "./threads/server.js";
import { viewRoutines } from "./views.js";
import { warmUp } from "./warm-up.js";
import { localCalls } from "./wasi/local.js";
import { GuestMemory } from "./wasi/memory.js";

/** As much as the first instance on a memory has. */
const ENGINE_STACK_BYTES = 1 << 20;

const post: (message: FromRank) => void = postMessage.bind(self);

/** Gets ready to run. No rank starts before all are ready. */
export function setUpRank(setup: RankSetup): void {
  const { slot } = setup;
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
    const instance = initSync({
      module: setup.engine,
      memory: setup.arena,
      thread_stack_size: ENGINE_STACK_BYTES,
    });
    const exports = instance as unknown as WebAssembly.Exports;
    join(setup.config, setup.engineSetup, setup.copy, viewRoutines, setup.memories);
    // The worker idles afterwards: one that closed would keep its memories.
    onmessage = (): void => {
      const ending = setup.hasThreads
        ? new ThreadServer(setup, exports, post).run()
        : run(setup, exports);
      if (ending) report(setup, ending);
    };
    post({ type: "ready" });
  } catch (error) {
    post({ type: "setUpFailed", cause: String(error) });
  }
}

function run(setup: RankSetup, exports: WebAssembly.Exports): Ending {
  const rpc = new RpcSlot(setup.rpc);
  let started = 0;
  const [guest, memory] = [new Guest(rpc, post), setup.memories[setup.slot] as WebAssembly.Memory];
  const time = (): number => performance.now() - started - rpc.blocked - timeAsleep();
  const context = { ...setup, ranks: setup.memories.length, memory: new GuestMemory(memory), rpc };
  const schedule = { draw, pause, scheduledProcessorTime, scheduledTime };
  const local = localCalls({ ...context, schedule, processorTime: time }, guest.forward);
  const imports = guest.imports(setup.guest, memory, local, (name) => exports[name]);
  const instantiate = (): WebAssembly.Instance => {
    awaitTurn();
    return new WebAssembly.Instance(setup.guest, imports);
  };
  return guest.run(instantiate, (exports) => {
    warmUp(exports, rpc.sleep.bind(rpc));
    // The program's processor time starts here.
    started = performance.now() - rpc.blocked;
    (exports._start as () => void)();
  });
}

function report({ slot, isLp64 }: RankSetup, { status, trap, stack, pointers }: Ending): void {
  const isStackFull = pointers && hasOverflowed(pointers.top, pointers.last, isLp64);
  const end = leave(status ?? 0, isStackFull ? "stack overflow" : trap);
  post({ type: "rankEnded", slot, end, stack });
}
