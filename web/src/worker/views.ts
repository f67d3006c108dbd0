// Copies between wasm memories through typed arrays. The copy module calls these functions in a
// browser whose modules cannot import all of a node's memories.

/** Up to this many bytes, a loop is faster than making a view for `set`. */
const SHORT = 32;

/** The engine has checked all ranges. `web/engine/src/spaces/` explains the parameters. */
export function viewRoutines(memories: WebAssembly.Memory[]): WebAssembly.ModuleImports {
  const memoryAt = (index: number): WebAssembly.Memory => memories[index] as WebAssembly.Memory;
  const views = memories.map((memory) => new Uint8Array(memory.buffer));

  function reaching(index: number, end: number): Uint8Array {
    const view = views[index] as Uint8Array;
    return end <= view.length ? view : (views[index] = new Uint8Array(memoryAt(index).buffer));
  }

  return {
    pages: (index: number): number => memoryAt(index).buffer.byteLength / 65536,
    freshPages: (index: number): number => memoryAt(index).grow(0),
    copy(
      to: number,
      from: number,
      block: number,
      count: number,
      toStride: number,
      fromStride: number,
      pair: number,
    ): void {
      const [toIndex, fromIndex, length] = [pair >>> 16, pair & 0xffff, block >>> 0];
      const isWithinOne = memories[toIndex] === memories[fromIndex];
      for (; count !== 0; count = (count - 1) | 0, to += toStride, from += fromStride) {
        const [at, start] = [to >>> 0, from >>> 0];
        const target = reaching(toIndex, (isWithinOne ? Math.max(at, start) : at) + length);
        if (isWithinOne) {
          target.copyWithin(at, start, start + length);
          continue;
        }
        const source = reaching(fromIndex, start + length);
        if (length > SHORT) target.set(source.subarray(start, start + length), at);
        else for (let it = 0; it < length; it++) target[at + it] = source[start + it] as number;
      }
    },
  };
}
