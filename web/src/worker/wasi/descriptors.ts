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

const MOST_DESCRIPTORS = 16384;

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
  readonly #files: FileSystem;
  readonly #open: (Descriptor | undefined)[] = [
    { kind: "stdin" },
    { kind: "stdout" },
    { kind: "stderr" },
  ];
  readonly #rules: Preopens;
  /** The folder of each preopen, which stays known when the rank closes its descriptor. */
  readonly #preopened: Folder[];
  readonly #rootNames: string[];
  readonly #onRefusal: (path: string) => void;

  constructor(files: FileSystem, { mounts, tops }: Grants, onRefusal: (path: string) => void) {
    [this.#files, this.#rootNames, this.#onRefusal] = [files, tops, onRefusal];
    const names = mounts.map(({ name }) => name);
    this.#rules = new Preopens(names);
    const placeholder = this.#rules.placeholder();
    this.#preopened = (placeholder ? [...names, placeholder] : names).map((name, index) => {
      const path = mounts[index]?.path;
      const found =
        path === undefined ? new Folder() : resolve(files.root, `./${path}`, false).node;
      this.add({ kind: "folder", node: found as Folder, preopen: { index, name } });
      return found as Folder;
    });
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
    const isOnlyInRoot = (name: string): boolean =>
      this.#rootNames.includes(name) && !folder.entries.has(name);
    let escaped = false;
    try {
      return resolve(folder, inside, follow);
    } catch (error) {
      escaped = error instanceof Escape;
      throw error;
    } finally {
      // A denial replaces whatever the lookup has given.
      const [refused, isDenied] = this.#rules.refusal(preopen, path, escaped, isOnlyInRoot) ?? [];
      if (refused !== undefined) this.#onRefusal(refused);
      if (isDenied) fail(Errno.ACCES);
    }
  }
}
