// The numbers of WASI preview 1.

export const Errno = {
  SUCCESS: 0,
  ACCES: 2,
  AGAIN: 6,
  BADF: 8,
  EXIST: 20,
  ILSEQ: 25,
  INVAL: 28,
  ISDIR: 31,
  LOOP: 32,
  NAMETOOLONG: 37,
  NFILE: 41,
  NOENT: 44,
  NOLCK: 46,
  NOSPC: 51,
  NOTDIR: 54,
  NOTEMPTY: 55,
  NOTSOCK: 57,
  NOTSUP: 58,
  OVERFLOW: 61,
  PERM: 63,
  SPIPE: 70,
} as const;

/** Not an errno, nor any other answer: the guest passed a bad pointer, and traps. */
export const FAULT = -2;

export const Filetype = { UNKNOWN: 0, TERMINAL: 2, FOLDER: 3, FILE: 4, LINK: 7 } as const;
export const Rights = {
  READ: 1n << 1n,
  WRITE: 1n << 6n,
  /** Of a file or of a folder. */
  READING: (1n << 1n) | (1n << 14n),
  ALL: (1n << 30n) - 1n,
} as const;
export const Open = { CREATE: 1, FOLDER: 2, EXCLUSIVE: 4, TRUNCATE: 8 } as const;
export const Times = { ACCESS: 1, ACCESS_NOW: 2, CHANGE: 4, CHANGE_NOW: 8 } as const;
export const Clock = { REAL: 0, MONOTONIC: 1, PROCESS: 2, THREAD: 3 } as const;
/** The kinds of lock in `rmpi:system`. */
export const Lock = { READ: 0, WRITE: 1, UNLOCK: 2 } as const;
export const Event = { CLOCK: 0, READ: 1, WRITE: 2 } as const;
export const APPEND = 1;
export const FOLLOW_LINKS = 1;

/** Ends a call with an errno. */
export class ErrnoError extends Error {
  readonly errno: number;

  constructor(errno: number) {
    super(`WASI error ${String(errno)}`);
    this.errno = errno;
  }
}

export function fail(errno: number): never {
  throw new ErrnoError(errno);
}

/** The time of day in nanoseconds. */
export function realTime(): bigint {
  return nanoseconds(performance.timeOrigin) + nanoseconds(performance.now());
}

export function nanoseconds(milliseconds: number): bigint {
  return BigInt(Math.round(milliseconds * 1e6));
}
