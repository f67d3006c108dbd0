// Serves one rank's WASI calls in the coordinator, straight from and into the rank's memory.

import type { Call, Grants } from "../../protocol.js";
import type { Input } from "../input.js";
import type { Output } from "../output.js";
import { Errno, FAULT, ErrnoError, fail } from "./abi.js";
import { descriptorCalls } from "./descriptor-calls.js";
import { Descriptors } from "./descriptors.js";
import type { FileSystem } from "./filesystem.js";
import { type GuestMemory, OutOfBounds } from "./memory.js";
import { pathCalls } from "./path-calls.js";

const EVERYTHING: Grants = { mounts: [{ name: "/", path: "" }], tops: [] };

/** What a rank's calls work on. */
export interface CallContext {
  rank: number;
  memory: GuestMemory;
  files: FileSystem;
  grants: Grants | undefined;
  output: Output;
  input: Input;
}

/** A call that returns has succeeded. Its `i32` arguments come unsigned. */
export type Calls = Record<string, (...args: never[]) => void | Promise<void>>;

export class Server {
  readonly #descriptors: Descriptors;
  readonly #calls: Calls;

  constructor(context: CallContext) {
    const { rank, files, grants, output } = context;
    const descriptors = new Descriptors(files, grants ?? EVERYTHING, (path) => {
      if (grants) output.noticeOnce({ kind: "pathRefused", detail: { rank, path } });
    });
    const noSocket = (fd: number): never => {
      descriptors.get(fd);
      fail(Errno.NOTSOCK);
    };
    this.#descriptors = descriptors;
    this.#calls = {
      ...descriptorCalls(context, descriptors),
      ...pathCalls(context, descriptors),
      sock_accept: noSocket,
      sock_recv: noSocket,
      sock_send: noSocket,
      sock_shutdown: noSocket,
    };
  }

  /** Resolves to the errno. */
  async serve({ name, args }: Call): Promise<number> {
    try {
      await (this.#calls[name] ?? fail(Errno.NOTSUP))(...(args as never[]));
      return Errno.SUCCESS;
    } catch (error) {
      if (error instanceof ErrnoError) return error.errno;
      if (error instanceof OutOfBounds) return FAULT;
      throw error;
    }
  }

  /** For a rank that has ended. */
  closeAll(): void {
    this.#descriptors.closeAll();
  }
}
