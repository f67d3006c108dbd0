// Has the browser optimize the program's functions with loops before the program starts. The engine's
// `guest/warm_up.rs` says why, and gives those functions the loop that is run here.

const EXPORT_PREFIX = "rmpi:warm-up#";
/** So many rounds make a browser count a function as hot. */
const HOT_ROUNDS = 100_000;
/** So many timed rounds take optimized code a few microseconds, and baseline code 80 or more. */
const [TIMED_ROUNDS, MOST_OPTIMIZED_MS] = [2000, 0.05];
/** A browser may never optimize, as while its debugger is open. */
const LONGEST_WAIT_MS = 500;

type Exported = (...args: boolean[]) => unknown;

/** `sleep` blocks for so many milliseconds, in which the browser's compiler can have the core. */
export function warmUp(exports: WebAssembly.Exports, sleep: (milliseconds: number) => void): void {
  const rounds = exports["rmpi:warm-up-rounds"] as WebAssembly.Global;
  const isTimed = exports["rmpi:warm-up-is-timed"] as WebAssembly.Global;
  const run = (exported: Exported, count: number, timed: boolean): number => {
    // No other value converts to both a 32-bit and a 64-bit integer.
    const args = Array<boolean>(exported.length).fill(false);
    [rounds.value, isTimed.value] = [count, Number(timed)];
    const began = performance.now();
    exported(...args);
    return performance.now() - began;
  };
  const isSlow = (exported: Exported): boolean => {
    run(exported, HOT_ROUNDS, false);
    return run(exported, TIMED_ROUNDS, true) > MOST_OPTIMIZED_MS;
  };

  const began = performance.now();
  const names = Object.keys(exports).filter((name) => name.startsWith(EXPORT_PREFIX));
  const slow = names.map((name) => exports[name] as Exported).filter(isSlow);
  for (const exported of slow) {
    for (let waited; (waited = performance.now() - began) < LONGEST_WAIT_MS && isSlow(exported);) {
      sleep(1 + waited / 4);
    }
  }
}
