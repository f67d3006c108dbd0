// A file's metadata, whether a descriptor or a path names it.

import { Errno, realTime, fail, Times } from "./abi.js";
import type { Node } from "./filesystem.js";
import type { GuestMemory } from "./memory.js";

/** Writes a `filestat`. A standard stream has only a type. */
export function writeStat(memory: GuestMemory, address: number, type: number, node?: Node): void {
  const { number = 0, names = 0, size = 0, accessed = 0, changed = 0 } = node ?? {};
  const device = node ? 1 : 0;
  [device, number, type, names, size, accessed, changed, changed].forEach((field, index) => {
    memory.setU64(address + 8 * index, field);
  });
}

export function setTimes(node: Node, accessed: bigint, changed: bigint, which: number): void {
  const choose = (given: bigint, old: bigint, use: number, useNow: number): bigint => {
    if (which & use) return which & useNow ? fail(Errno.INVAL) : given;
    return which & useNow ? realTime() : old;
  };
  [node.accessed, node.changed] = [
    choose(accessed, node.accessed, Times.ACCESS, Times.ACCESS_NOW),
    choose(changed, node.changed, Times.CHANGE, Times.CHANGE_NOW),
  ];
}
