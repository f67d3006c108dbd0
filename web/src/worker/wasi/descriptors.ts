// A rank's open descriptors, and how its paths lead through them.

import type { Grants } from "../../protocol.js";
import type { Stream } from "../../types.js";
import { Errno, refuse } from "./abi.js";
import { Escape, type File, type FileSystem, Folder, resolve, type Spot } from "./filesystem.js";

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
  /** Its name, if the rank had it from the start. */
  mount?: string;
  /** Whether it stands for all that was not granted. */
  refuses?: boolean;
  /** Fixed when a listing starts, so that removing entries meanwhile skips none. */
  listing?: { name: Uint8Array; inode: number; type: number }[];
}

export type Descriptor = OpenFile | OpenFolder | { kind: "stdin" } | { kind: Stream };

/** A guest sends these mounts every path that no other matches. */
const takesTheRest = (name: string | undefined): boolean => name === "." || name === "/";

export class Descriptors {
  readonly #files: FileSystem;
  readonly #open: (Descriptor | undefined)[] = [
    { kind: "stdin" },
    { kind: "stdout" },
    { kind: "stderr" },
  ];
  readonly #mounts: { name: string; node: Folder }[];
  readonly #tops: string[];
  readonly #onRefusal: (path: string) => void;

  constructor(files: FileSystem, { mounts, tops }: Grants, onRefusal: (path: string) => void) {
    this.#files = files;
    this.#tops = tops;
    this.#onRefusal = onRefusal;
    this.#mounts = mounts.map(({ name, path }) => {
      return { name, node: resolve(files.root, `./${path}`, false).node as Folder };
    });
    for (const { name, node } of this.#mounts) this.add({ kind: "folder", node, mount: name });
    // A guest's C library refuses a path that matches no mount without telling the host.
    if (!mounts.some(({ name }) => takesTheRest(name))) {
      this.add({ kind: "folder", node: new Folder(), mount: "/", refuses: true });
    }
  }

  get(fd: number): Descriptor {
    return this.#open[fd] ?? refuse(Errno.BADF);
  }

  /** `errno` is for a standard stream. */
  file(fd: number, errno: number = Errno.SPIPE): OpenFile {
    const open = this.get(fd);
    return open.kind === "file" ? open : refuse(open.kind === "folder" ? Errno.BADF : errno);
  }

  folder(fd: number): OpenFolder {
    const open = this.get(fd);
    return open.kind === "folder" ? open : refuse(Errno.NOTDIR);
  }

  /** Returns the lowest free number. */
  add(descriptor: OpenFile | OpenFolder): number {
    const free = this.#open.indexOf(undefined);
    const fd = free < 0 ? this.#open.length : free;
    if (fd >= MOST_DESCRIPTORS) refuse(Errno.NFILE);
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
  locate(fd: number, path: string, follow: boolean): Spot {
    const open = this.folder(fd);
    const rerouted = takesTheRest(open.mount) ? this.#reroute(path) : undefined;
    if (open.refuses && !rerouted) {
      this.#onRefusal(path);
      refuse(Errno.ACCES);
    }
    // A guest drops the slash from "/etc/hosts" and looks in its working directory.
    const top = takesTheRest(open.mount) ? path.slice(0, Math.max(path.indexOf("/"), 0)) : "";
    if (this.#tops.includes(top) && !open.node.entries.has(top)) this.#onRefusal(`/${path}`);
    try {
      return resolve(rerouted?.node ?? open.node, rerouted?.inside ?? path, follow);
    } catch (error) {
      if (!(error instanceof Escape)) throw error;
      this.#onRefusal(path);
      refuse(Errno.ACCES);
    }
  }

  /** Sends "./data/x" to the mount "data", which a guest's C library fails to do. */
  #reroute(path: string): { node: Folder; inside: string } | undefined {
    if (!path.startsWith("./")) return undefined;
    const plain = path.replace(/^(\.\/)+/, "");
    const matches = this.#mounts.filter(({ name }) => `${plain}/`.startsWith(`${name}/`));
    const longest = matches.sort((a, b) => b.name.length - a.name.length)[0];
    return longest && { node: longest.node, inside: `.${plain.slice(longest.name.length)}` };
  }
}
