// A tab may have only so many wasm memories, and a job that has ended frees its own a little later.

/**
 * After about one large job in 150, Chromium keeps an ended worker's memories for 30 s. That may
 * also befall a worker that ends during the wait, so there is time for two such delays.
 */
const LONGEST_WAIT_MS = 75_000;
/** Each refusal costs a garbage collection, so the pauses grow. */
const [FIRST_PAUSE_MS, LAST_PAUSE_MS] = [50, 1000];

/** Calls `allocate` until the browser has room, or throws its last refusal. */
export async function retryWhileOutOfMemory<T>(allocate: () => T): Promise<T> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LAST_PAUSE_MS)) {
    try {
      return allocate();
    } catch (error) {
      // Firefox throws a string.
      const isFull = error instanceof RangeError || String(error).includes("out of memory");
      if (!isFull || performance.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}
