// Makes wasm memories. A tab may have only so many, and a job that has ended frees its own a little
// later. All are shared ones, so that workers can copy to and from each other's.

/**
 * After about one large job in 150, Chromium keeps an ended worker's memories for 30 s. That may
 * also befall a worker that ends during the wait, so there is time for two such delays.
 */
const LONGEST_WAIT_MS = 75_000;
/** Each refusal costs a garbage collection, so the pauses grow. */
const [FIRST_PAUSE_MS, LAST_PAUSE_MS] = [50, 1000];

/** Sizes are in pages. */
const MIB = 16;
const MOST_PAGES = 4096 * MIB;

/**
 * Other browsers limit the number of memories. WebKit limits the sum of their maxima: to some tens
 * of GiB on a computer, and to far less on iOS. Every browser on iOS is WebKit, whatever its name.
 */
const IS_WEBKIT = /AppleWebKit(?!.*Chrome\/)/.test(navigator.userAgent);
/** There, a node's ranks first ask for this much room to grow, all together. */
const WEBKIT_ROOM = 16_384 * MIB;
/** A job waits for room if a rank would get less. */
const LEAST_ROOM = 16 * MIB;

export interface Size {
  initialPages: number;
  mostPages: number;
  /** How many ranks' worth of room to grow it gets in WebKit, if not one. */
  shares?: number;
}

/** The memory for a node's arena and for the stacks and heaps of its ranks' engines. */
export function sizeForEngines(initialPages: number, ranks: number): Size {
  return { initialPages, mostPages: MOST_PAGES, shares: Math.ceil(ranks / 4) };
}

/** For the instance of `engine.wasm` in a worker that is no rank's. */
export async function allocateForEngine(): Promise<WebAssembly.Memory> {
  const size = { initialPages: 4 * MIB, mostPages: IS_WEBKIT ? 1024 * MIB : MOST_PAGES };
  return (await allocate([size]))[0] as WebAssembly.Memory;
}

/** In WebKit, the memories may get lower maxima than they ask for. */
export async function allocate(sizes: Size[]): Promise<WebAssembly.Memory[]> {
  if (IS_WEBKIT) return retryWhileOutOfMemory(() => createWithEqualRoom(sizes));
  const memories = [];
  for (const size of sizes) memories.push(await retryWhileOutOfMemory(() => create(size)));
  return memories;
}

function create(
  { initialPages, mostPages, shares = 1 }: Size,
  room = MOST_PAGES,
): WebAssembly.Memory {
  const maximum = Math.min(mostPages, initialPages + shares * room);
  return new WebAssembly.Memory({ initial: initialPages, maximum, shared: true });
}

/** Starts again with half the room after a refusal, so that the first do not take all there is. */
function createWithEqualRoom(sizes: Size[]): WebAssembly.Memory[] {
  for (let room = Math.min(MOST_PAGES, Math.floor(WEBKIT_ROOM / sizes.length)); ; room >>= 1) {
    try {
      return sizes.map((size) => create(size, room));
    } catch (error) {
      if (room < 2 * LEAST_ROOM) throw error;
    }
  }
}

/** Calls `attempt` until the browser has room, or throws its last refusal. */
async function retryWhileOutOfMemory<T>(attempt: () => T): Promise<T> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LAST_PAUSE_MS)) {
    try {
      return attempt();
    } catch (error) {
      // Firefox throws a string.
      const isFull = error instanceof RangeError || String(error).includes("out of memory");
      if (!isFull || performance.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}
