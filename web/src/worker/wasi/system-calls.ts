// The import module `rmpi:system`, which has what the C library of an LP64 rank needs besides WASI.

import { Errno, fail, Lock } from "./abi.js";
import type { Descriptors, OpenFile } from "./descriptors.js";
import { lengthOf, rangeOf } from "./locks.js";
import type { CallContext, Calls } from "./server.js";

const CONFLICT_BYTES = 20;

export function systemCalls(
  { memory, files, module }: CallContext,
  descriptors: Descriptors,
): Calls {
  const { locks } = descriptors;
  const file = (fd: number): OpenFile => descriptors.file(fd, Errno.BADF);

  return {
    working_directory(into: number, capacity: number): number {
      const path = new TextEncoder().encode(descriptors.workingDirectory);
      if (path.length <= capacity) memory.bytes(into, path.length).set(path);
      return path.length;
    },

    script(into: number, capacity: number): number {
      if (module.length <= capacity) memory.bytes(into, module.length).set(module);
      return module.length;
    },

    private_tmp: (): number => descriptors.privateTmp ?? -1,

    lock_file(fd: number, kind: number): void {
      if (kind > Lock.UNLOCK) fail(Errno.INVAL);
      locks.lockFile(file(fd), kind);
    },

    lock_range(fd: number, kind: number, start: bigint, length: bigint): void {
      const [range, open] = [rangeOf(kind, start, length), file(fd)];
      if (kind === Lock.READ ? !open.reads : kind === Lock.WRITE && !open.writes) fail(Errno.BADF);
      locks.lockRange(open, range);
    },

    test_range(fd: number, kind: number, start: bigint, length: bigint, into: number): void {
      const [range, open] = [rangeOf(kind, start, length), file(fd)];
      if (kind === Lock.UNLOCK) fail(Errno.INVAL);
      const found = locks.testRange(open, range) ?? { ...range, kind: Lock.UNLOCK };
      const conflict = memory.record(into, CONFLICT_BYTES);
      conflict.setBigInt64(0, found.start, true);
      conflict.setBigInt64(8, lengthOf(found), true);
      conflict.setInt32(16, found.kind, true);
    },

    write_changes(fd: number, offset: bigint, now: number, before: number, length: number): void {
      const [changed, old] = [memory.bytes(now, length), memory.bytes(before, length)];
      if (offset < 0n) fail(Errno.INVAL);
      const open = file(fd);
      if (!open.writes) fail(Errno.BADF);
      files.writeChanges(open.node, Number(offset), changed, old);
    },
  };
}
