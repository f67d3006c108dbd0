// Serves one rank's WASI calls in the coordinator, straight from and into the rank's memory.

import type { Call, Grants } from "../../protocol.js";
import type { Input } from "../input.js";
import type { Output } from "../output.js";
import { Errno, FAULT, ErrnoError, fail } from "./abi.js";
import { descriptorCalls } from "./descriptor-calls.js";
import { Descriptors } from "./descriptors.js";
import type { FileSystem, Folder } from "./filesystem.js";
import { type GuestMemory, OutOfBounds } from "./memory.js";
import { pathCalls } from "./path-calls.js";
import { systemCalls } from "./system-calls.js";

const EVERYTHING: Grants = { mounts: [{ name: "/", path: "" }], here: undefined, names: {} };

/** What a rank's calls work on. */
export interface CallContext {
  rank: number;
  memory: GuestMemory;
  files: FileSystem;
  grants: Grants | undefined;
  isLp64: boolean;
  /** The module that it stands for, which an interpreter reads its script from. */
  module: Uint8Array;
  /** What the LP64 ranks of its node have as `/tmp`. */
  privateTmp: Folder;
  output: Output;
  input: Input;
}

/** A call that returns has succeeded, and may give a number as its answer. Its `i32` arguments come unsigned. */
export type Calls = Record<string, (...args: never[]) => unknown>;

export class Server {
  readonly #descriptors: Descriptors;
  readonly #calls: Calls;

  constructor(context: CallContext) {
    const { rank, grants, output } = context;
    const descriptors = new Descriptors({ ...context, grants: grants ?? EVERYTHING }, (path) => {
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
      ...systemCalls(context, descriptors),
      sock_accept: noSocket,
      sock_recv: noSocket,
      sock_send: noSocket,
      sock_shutdown: noSocket,
    };
  }

  /** Resolves to the answer, which for most calls is an errno. */
  async serve(call: Call): Promise<number> {
    const answer = await this.#answer(call);
    // An LP64 rank asks of each name whether it is a link, even of one that it will create.
    this.#descriptors.endCall(answer === Errno.NOENT && call.name !== "path_readlink");
    return answer;
  }

  async #answer({ name, args }: Call): Promise<number> {
    try {
      const answer = await (this.#calls[name] ?? fail(Errno.NOTSUP))(...(args as never[]));
      return typeof answer === "number" ? answer : Errno.SUCCESS;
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
