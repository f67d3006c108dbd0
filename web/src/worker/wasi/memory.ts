// Checked access to a guest's memory.

import { Errno, fail } from "./abi.js";

const LONGEST_PATH = 4096;
/** A call that names more buffers reads or writes only these. */
const MOST_BUFFERS = 1024;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export class OutOfBounds extends Error {
  constructor() {
    super("a pointer passed to WASI lies outside the rank's memory");
  }
}

export class GuestMemory {
  readonly #memory: WebAssembly.Memory;

  constructor(memory: WebAssembly.Memory) {
    this.#memory = memory;
  }

  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.#reaching(address + length), address, length);
  }

  record(address: number, length: number): DataView {
    return new DataView(this.#reaching(address + length), address, length);
  }

  setU32(address: number, value: number): void {
    this.record(address, 4).setUint32(0, value, true);
  }

  setU64(address: number, value: number | bigint): void {
    this.record(address, 8).setBigUint64(0, BigInt(value), true);
  }

  /** The buffers of an array of `iovec`. */
  buffers(address: number, count: number): Uint8Array[] {
    return Array.from({ length: Math.min(count, MOST_BUFFERS) }, (_, index) => {
      const vector = this.record(address + 8 * index, 8);
      return this.bytes(vector.getUint32(0, true), vector.getUint32(4, true));
    });
  }

  path(address: number, length: number): string {
    if (length > LONGEST_PATH) fail(Errno.NAMETOOLONG);
    // A decoder takes no view of shared memory.
    const bytes = this.bytes(address, length).slice();
    if (bytes.includes(0)) fail(Errno.INVAL);
    try {
      return utf8.decode(bytes);
    } catch {
      fail(Errno.ILSEQ);
    }
  }

  #reaching(end: number): ArrayBufferLike {
    // Another worker may not have heard yet that the memory has grown.
    if (end > this.#memory.buffer.byteLength) this.#memory.grow(0);
    if (end > this.#memory.buffer.byteLength) throw new OutOfBounds();
    return this.#memory.buffer;
  }
}
