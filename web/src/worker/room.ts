// A tab may have only so many wasm memories, and a job that has ended frees its own a little later.

const PATIENCE_MS = 10_000;
const PAUSE_MS = 100;

/** Calls `allocate` until the browser has room, or throws its last refusal. */
export async function whenThereIsRoom<T>(allocate: () => T): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    try {
      return allocate();
    } catch (error) {
      // Firefox throws a string.
      const isFull = error instanceof RangeError || String(error).includes("out of memory");
      if (!isFull || performance.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }
}
