// WASI's calls on open descriptors.

import type { Stream } from "../../types.js";
import { APPEND, Errno, Event, Filetype, fail, Rights } from "./abi.js";
import type { Descriptor, Descriptors, OpenFile } from "./descriptors.js";
import type { Node } from "./filesystem.js";
import type { Calls, CallContext } from "./server.js";
import { setTimes, writeStat } from "./stat.js";

/** Output goes on in pieces of this size, between which the rank may be held back. */
const LARGEST_PRINT = 64 << 10;
const DIRENT_BYTES = 24;

const encode = (text: string): Uint8Array => new TextEncoder().encode(text);

export function descriptorCalls(context: CallContext, descriptors: Descriptors): Calls {
  const { rank, memory, files, output, input } = context;
  const readable = (fd: number): OpenFile => allowed(descriptors.file(fd), "reads");
  const writable = (fd: number): OpenFile => allowed(descriptors.file(fd), "writes");
  const mount = (fd: number): Uint8Array => {
    const open = descriptors.get(fd);
    return encode((open.kind === "folder" ? open.preopen?.name : undefined) ?? fail(Errno.BADF));
  };
  // The one copy of a file is in memory, so there is nothing to do.
  const check = (fd: number): void => void descriptors.get(fd);

  async function awaitInput(milliseconds: number): Promise<void> {
    if (!input.isReady) output.showUnfinished(rank);
    await input.wait(milliseconds);
  }

  /** As on Linux, appending wins over the offset. */
  function write({ node, flags }: OpenFile, offset: number, buffers: Uint8Array[]): number {
    return flags & APPEND ? files.append(node, buffers) : files.write(node, offset, buffers);
  }

  async function print(stream: Stream, buffers: Uint8Array[]): Promise<number> {
    let total = 0;
    for (const buffer of buffers) {
      for (let at = 0; at < buffer.length; at += LARGEST_PRINT) {
        await output.write(rank, stream, buffer.subarray(at, at + LARGEST_PRINT));
      }
      total += buffer.length;
    }
    return total;
  }

  return {
    fd_advise: check,
    fd_datasync: check,
    fd_sync: check,
    fd_close: descriptors.close.bind(descriptors),
    fd_renumber: descriptors.renumber.bind(descriptors),

    /** Not WASI's own: `poll_oneoff` asks with it whether a descriptor is ready. */
    async poll_descriptor(fd: number, event: number, milliseconds: number): Promise<void> {
      if (descriptors.get(fd).kind !== "stdin" || event !== Event.READ) return;
      await awaitInput(milliseconds);
      if (!input.isReady) fail(Errno.AGAIN);
    },

    async fd_read(fd: number, vectors: number, count: number, result: number): Promise<void> {
      const buffers = memory.buffers(vectors, count);
      let length = 0;
      if (descriptors.get(fd).kind === "stdin") {
        if (buffers.some((buffer) => buffer.length > 0)) await awaitInput(Infinity);
        for (const buffer of buffers) {
          const taken = input.take(buffer.length);
          buffer.set(taken);
          length += taken.length;
        }
      } else {
        if (descriptors.get(fd).kind === "folder") fail(Errno.ISDIR);
        const open = allowed(descriptors.file(fd, Errno.BADF), "reads");
        length = files.read(open.node, open.position, buffers);
        open.position += length;
      }
      memory.setU32(result, length);
    },

    async fd_write(fd: number, vectors: number, count: number, result: number): Promise<void> {
      const [{ kind }, buffers] = [descriptors.get(fd), memory.buffers(vectors, count)];
      if (kind === "stdout" || kind === "stderr") {
        memory.setU32(result, await print(kind, buffers));
        return;
      }
      const open = allowed(descriptors.file(fd, Errno.BADF), "writes");
      const length = write(open, open.position, buffers);
      open.position = open.flags & APPEND ? open.node.size : open.position + length;
      memory.setU32(result, length);
    },

    fd_pread(fd: number, vectors: number, count: number, offset: bigint, result: number): void {
      const buffers = memory.buffers(vectors, count);
      memory.setU32(result, files.read(readable(fd).node, amount(offset), buffers));
    },

    fd_pwrite(fd: number, vectors: number, count: number, offset: bigint, result: number): void {
      memory.setU32(result, write(writable(fd), amount(offset), memory.buffers(vectors, count)));
    },

    fd_seek(fd: number, offset: bigint, whence: number, result: number): void {
      const open = descriptors.file(fd);
      const from = [0, open.position, open.node.size][whence] ?? fail(Errno.INVAL);
      open.position = amount(BigInt(from) + offset);
      memory.setU64(result, open.position);
    },

    fd_tell(fd: number, result: number): void {
      memory.setU64(result, descriptors.file(fd).position);
    },

    fd_allocate(fd: number, offset: bigint, length: bigint): void {
      const { node } = writable(fd);
      files.resize(node, Math.max(node.size, amount(offset) + amount(length)));
    },

    fd_filestat_set_size(fd: number, size: bigint): void {
      files.resize(writable(fd).node, amount(size));
    },

    fd_filestat_get(fd: number, result: number): void {
      const open = descriptors.get(fd);
      writeStat(memory, result, typeOf(open), nodeOf(open));
    },

    fd_filestat_set_times(fd: number, accessed: bigint, changed: bigint, which: number): void {
      setTimes(nodeOf(descriptors.get(fd)) ?? fail(Errno.BADF), accessed, changed, which);
    },

    fd_fdstat_get(fd: number, result: number): void {
      const open = descriptors.get(fd);
      memory.setU64(result, typeOf(open) | ((open.kind === "file" ? open.flags : 0) << 16));
      memory.setU64(result + 8, rightsOf(open));
      memory.setU64(result + 16, open.kind === "folder" ? Rights.ALL : 0);
    },

    fd_fdstat_set_flags(fd: number, flags: number): void {
      descriptors.file(fd, Errno.BADF).flags = flags & 0x1f;
    },

    fd_prestat_get(fd: number, result: number): void {
      memory.setU32(result + 4, mount(fd).length);
      memory.setU32(result, 0);
    },

    fd_prestat_dir_name(fd: number, address: number, room: number): void {
      const name = mount(fd);
      if (name.length > room) fail(Errno.NAMETOOLONG);
      memory.bytes(address, room).set(name);
    },

    fd_readdir(fd: number, address: number, room: number, cookie: bigint, result: number): void {
      const open = descriptors.folder(fd);
      if (cookie === 0n || !open.listing) {
        const { node } = open;
        const all: [string, Node][] = [[".", node], ["..", node.parent ?? node], ...node.entries];
        open.listing = all.map(([name, it]) => {
          return { name: encode(name), inode: it.number, type: it.type };
        });
      }
      let rest = memory.bytes(address, room);
      for (let index = amount(cookie); rest.length > 0; index++) {
        const entry = open.listing[index];
        if (!entry) break;
        const bytes = new Uint8Array(DIRENT_BYTES + entry.name.length);
        const header = new DataView(bytes.buffer);
        header.setBigUint64(0, BigInt(index + 1), true);
        header.setBigUint64(8, BigInt(entry.inode), true);
        header.setUint32(16, entry.name.length, true);
        header.setUint8(20, entry.type);
        bytes.set(entry.name, DIRENT_BYTES);
        rest.set(bytes.subarray(0, rest.length));
        rest = rest.subarray(bytes.length);
      }
      memory.setU32(result, room - rest.length);
    },
  };
}

function allowed(open: OpenFile, access: "reads" | "writes"): OpenFile {
  return open[access] ? open : fail(Errno.BADF);
}

/** An offset or a size. */
function amount(value: bigint): number {
  return value < 0n || value > Number.MAX_SAFE_INTEGER ? fail(Errno.INVAL) : Number(value);
}

function nodeOf(open: Descriptor): Node | undefined {
  return "node" in open ? open.node : undefined;
}

/** Output is a terminal, so that the guest's C library writes each line at once. */
function typeOf(open: Descriptor): number {
  return nodeOf(open)?.type ?? (open.kind === "stdin" ? Filetype.UNKNOWN : Filetype.TERMINAL);
}

function rightsOf(open: Descriptor): bigint {
  if (open.kind === "folder") return Rights.ALL;
  if (open.kind !== "file") return open.kind === "stdin" ? Rights.READ : Rights.WRITE;
  return Rights.ALL & ~(open.reads ? 0n : Rights.READING) & ~(open.writes ? 0n : Rights.WRITE);
}
