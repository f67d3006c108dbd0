// File locks, by Linux's rules: `flock` belongs to an open file, and a record lock to a rank.

import { Errno, fail, Lock } from "./abi.js";
import type { File } from "./filesystem.js";

/** The end of a range that reaches to the end of the file. */
const UNBOUNDED = 1n << 63n;
/** The most record locks on one file, since each call looks at all. */
const MOST_RANGES = 16384;

/** An open file. */
interface Open {
  node: File;
}

/** The bytes from `start` up to `end`. */
export interface Range {
  kind: number;
  start: bigint;
  end: bigint;
}

interface Table {
  whole: Map<Open, number>;
  ranges: (Range & { owner: Locks })[];
}

const tables = new WeakMap<File, Table>();

function tableOf(file: File): Table {
  const table: Table = tables.get(file) ?? { whole: new Map(), ranges: [] };
  tables.set(file, table);
  return table;
}

function areInConflict(kind: number, other: number): boolean {
  return kind !== Lock.UNLOCK && (kind === Lock.WRITE || other === Lock.WRITE);
}

/** Checks a guest's arguments. A length of 0 reaches to the end of the file. */
export function rangeOf(kind: number, start: bigint, length: bigint): Range {
  if (kind > Lock.UNLOCK || start < 0n || length < 0n) fail(Errno.INVAL);
  if (start + length > UNBOUNDED) fail(Errno.OVERFLOW);
  return { kind, start, end: length === 0n ? UNBOUNDED : start + length };
}

export function lengthOf({ start, end }: Range): bigint {
  return end === UNBOUNDED ? 0n : end - start;
}

/** One rank's locks. */
export class Locks {
  /** For each file with record locks, the open files through which the rank has asked for them. */
  readonly #users = new Map<File, Set<Open>>();

  lockFile(open: Open, kind: number): void {
    const { whole } = tableOf(open.node);
    // A lock that cannot change its kind is lost, as on Linux.
    whole.delete(open);
    if ([...whole.values()].some((other) => areInConflict(kind, other))) fail(Errno.AGAIN);
    if (kind !== Lock.UNLOCK) whole.set(open, kind);
  }

  lockRange(open: Open, range: Range): void {
    const { node } = open;
    if (range.kind === Lock.UNLOCK && range.start === 0n && range.end === UNBOUNDED) {
      this.#releaseRanges(node);
      return;
    }
    this.#users.set(node, (this.#users.get(node) ?? new Set<Open>()).add(open));
    if (this.testRange(open, range)) fail(Errno.AGAIN);
    const [table, joined] = [tableOf(node), { ...range, owner: this }];
    const kept = table.ranges.flatMap((old) => {
      if (old.owner !== this || old.end < range.start || old.start > range.end) return [old];
      if (old.kind === range.kind) {
        if (old.start < joined.start) joined.start = old.start;
        if (old.end > joined.end) joined.end = old.end;
        return [];
      }
      const sides = [
        { ...old, end: range.start },
        { ...old, start: range.end },
      ];
      return sides.filter((side) => side.start < side.end);
    });
    if (range.kind !== Lock.UNLOCK) kept.push(joined);
    table.ranges = kept.length > MOST_RANGES ? fail(Errno.NOLCK) : kept;
  }

  /** Another rank's lock that conflicts with `range`. */
  testRange({ node }: Open, { kind, start, end }: Range): Range | undefined {
    return tableOf(node).ranges.find(
      (it) => it.owner !== this && it.start < end && start < it.end && areInConflict(kind, it.kind),
    );
  }

  /**
   * Releases what the rank has locked through this open file. POSIX says the same of the file's other
   * descriptors, which is left to the guest: its `access` opens and closes files too.
   */
  close(open: Open): void {
    tables.get(open.node)?.whole.delete(open);
    if (this.#users.get(open.node)?.has(open)) this.#releaseRanges(open.node);
  }

  #releaseRanges(file: File): void {
    const table = tableOf(file);
    table.ranges = table.ranges.filter((it) => it.owner !== this);
    this.#users.delete(file);
  }
}
