// A rank's open descriptors, and how its paths lead through them.

import { Preopens } from "#engine";

import type { Grants } from "../../protocol.js";
import type { Stream } from "../../types.js";
import { Errno, fail } from "./abi.js";
import {
  Escape,
  type File,
  type FileSystem,
  Folder,
  resolve,
  type DirEntry,
} from "./filesystem.js";
import { Locks } from "./locks.js";

const MOST_DESCRIPTORS = 16384;
/** The descriptor of the first preopen, after the three standard streams. */
const FIRST_FOLDER = 3;

/** What a rank's preopens are made of. */
export interface Folders {
  files: FileSystem;
  grants: Grants;
  isLp64: boolean;
  privateTmp: Folder;
}

export interface OpenFile {
  kind: "file";
  node: File;
  position: number;
  flags: number;
  reads: boolean;
  writes: boolean;
}

export interface OpenFolder {
  kind: "folder";
  node: Folder;
  /** Which preopen it is, if the rank had it from the start. */
  preopen?: { index: number; name: string };
  /** Fixed when a listing starts, so that removing entries meanwhile skips none. */
  listing?: { name: Uint8Array; inode: number; type: number }[];
}

export type Descriptor = OpenFile | OpenFolder | { kind: "stdin" } | { kind: Stream };

export class Descriptors {
  readonly locks = new Locks();
  readonly #files: FileSystem;
  readonly #open: (Descriptor | undefined)[] = [
    { kind: "stdin" },
    { kind: "stdout" },
    { kind: "stderr" },
  ];
  readonly #rules: Preopens;
  /** The folder of each preopen, which stays known when the rank closes its descriptor. */
  readonly #preopened: Folder[];
  readonly #machineNames: Grants["names"];
  readonly #isLp64: boolean;
  readonly #onRefusal: (path: string) => void;
  /** The path that the present call has probably meant on the real machine. */
  #hint: string | undefined;

  constructor({ files, grants, isLp64, privateTmp }: Folders, onRefusal: (path: string) => void) {
    const { mounts, here, names } = grants;
    [this.#files, this.#machineNames] = [files, names];
    [this.#isLp64, this.#onRefusal] = [isLp64, onRefusal];
    const paths = mounts.map(({ path }) => `/${path}`);
    this.#rules = new Preopens(
      isLp64,
      mounts.map(({ name }) => name),
      paths,
      here,
    );
    this.#preopened = this.#rules.list().map(({ name, mount }, index) => {
      const path = paths[mount ?? -1];
      const unmounted = index === this.#rules.privateTmp ? privateTmp : new Folder();
      const node = path ? (resolve(files.root, `.${path}`, false).node as Folder) : unmounted;
      this.add({ kind: "folder", node, preopen: { index, name } });
      return node;
    });
  }

  get workingDirectory(): string {
    return this.#rules.workingDirectory;
  }

  /** The descriptor that the private `/tmp` had at the start. */
  get privateTmp(): number | undefined {
    const index = this.#rules.privateTmp;
    return index === undefined ? undefined : FIRST_FOLDER + index;
  }

  get(fd: number): Descriptor {
    return this.#open[fd] ?? fail(Errno.BADF);
  }

  /** The file that `fd` names. If it is a standard stream, the call fails with `errno`. */
  file(fd: number, errno: number = Errno.SPIPE): OpenFile {
    const open = this.get(fd);
    return open.kind === "file" ? open : fail(open.kind === "folder" ? Errno.BADF : errno);
  }

  folder(fd: number): OpenFolder {
    const open = this.get(fd);
    return open.kind === "folder" ? open : fail(Errno.NOTDIR);
  }

  /** Returns the lowest free number. */
  add(descriptor: OpenFile | OpenFolder): number {
    const free = this.#open.indexOf(undefined);
    const fd = free < 0 ? this.#open.length : free;
    if (fd >= MOST_DESCRIPTORS) fail(Errno.NFILE);
    descriptor.node.opened++;
    this.#open[fd] = descriptor;
    return fd;
  }

  close(fd: number): void {
    const open = this.get(fd);
    if (open.kind === "file") this.locks.close(open);
    if ("node" in open) this.#files.close(open.node);
    this.#open[fd] = undefined;
  }

  closeAll(): void {
    for (const [fd, open] of this.#open.entries()) if (open) this.close(fd);
  }

  renumber(from: number, to: number): void {
    const moved = this.get(from);
    if (from === to) return;
    this.close(to);
    [this.#open[to], this.#open[from]] = [moved, undefined];
  }

  /** Where `path` leads from the folder `fd`. */
  locate(fd: number, path: string, follow: boolean): DirEntry {
    const open = this.folder(fd);
    const route = open.preopen && this.#rules.reroute(open.preopen.index, path);
    const [preopen, inside] = route ?? [open.preopen?.index, path];
    const folder = route ? (this.#preopened[route[0]] as Folder) : open.node;
    const isOnlyOnMachine = (place: string, name: string): boolean =>
      !folder.entries.has(name) && (this.#machineNames[place] ?? []).includes(name);
    let escaped = false;
    try {
      return resolve(folder, inside, follow);
    } catch (error) {
      escaped = error instanceof Escape;
      throw error;
    } finally {
      // A denial replaces whatever the lookup has given.
      const [refused, isDenied] =
        this.#rules.refusal(preopen, path, escaped, isOnlyOnMachine) ?? [];
      if (this.#isLp64 && !isDenied) this.#hint ??= refused;
      else if (refused !== undefined) this.#onRefusal(refused);
      if (isDenied) fail(Errno.ACCES);
    }
  }

  /** Ends a call. If it has failed for a name that only the real machine has, the user is told. */
  endCall(isMissing: boolean): void {
    if (isMissing && this.#hint !== undefined) this.#onRefusal(this.#hint);
    this.#hint = undefined;
  }

  /** What the rank reads as the target of the link at `path`. */
  targetForRank(target: string, path: string): string {
    if (!this.#isLp64 || !target.startsWith("/")) return target;
    return this.#rules.targetForRank(target) ?? this.#refuse(path);
  }

  /** What is stored as the target of a link that the rank makes at `path` in the folder `fd`. */
  targetForHost(target: string, fd: number, path: string): string {
    if (!target.startsWith("/")) return target;
    if (!this.#isLp64) fail(Errno.PERM);
    return this.#rules.targetForHost(fd - FIRST_FOLDER, target) ?? this.#refuse(path);
  }

  #refuse(path: string): never {
    this.#onRefusal(path);
    fail(Errno.ACCES);
  }
}
