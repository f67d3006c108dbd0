// The one file system of a job. The coordinator serves a call at a time, so each is atomic.

import { Errno, Filetype, realTime, ErrnoError, fail } from "./abi.js";

/** What a name counts against the limit, so that empty files cannot fill the tab either. */
const NAME_BYTES = 1024;
const LONGEST_NAME = 255;
const MOST_LINKS_FOLLOWED = 40;

let inodes = 0;

abstract class Inode {
  readonly number = ++inodes;
  accessed = realTime();
  changed = this.accessed;
  names = 0;
  /** How many descriptors hold it. A file without a name keeps its bytes until the last closes. */
  opened = 0;
  size = 0;
}

export class File extends Inode {
  readonly type = Filetype.FILE;
  /** Zero past `size`. */
  bytes = new Uint8Array();
  written = false;
  /** Whether it has had no change but writes in append mode, which can be joined to another's. */
  isOnlyAppended = true;
}

export class Folder extends Inode {
  readonly type = Filetype.FOLDER;
  readonly entries = new Map<string, Node>();
  parent: Folder | undefined;
}

export class Link extends Inode {
  readonly type = Filetype.LINK;
  readonly target: string;

  constructor(target: string) {
    super();
    this.target = target;
    this.size = new TextEncoder().encode(target).length;
  }
}

export type Node = File | Folder | Link;

/**
 * The directory entry that a path leads to, which need not exist. The name is empty if the path
 * ends in `.` or `..`.
 */
export interface DirEntry {
  folder: Folder;
  name: string;
  node: Node | undefined;
  /** Whether the path ends in a slash. */
  wantsFolder: boolean;
}

/** A path leads out of the folder that it starts in. */
export class Escape extends ErrnoError {
  constructor() {
    super(Errno.PERM);
  }
}

/** Follows a path from `start`, and a link at its end too if `follow`. */
export function resolve(start: Folder, path: string, follow: boolean): DirEntry {
  if (path === "") fail(Errno.NOENT);
  const wantsFolder = path.endsWith("/");
  const [above, ahead]: [Folder[], string[]] = [[], []];
  const take = (more: string): void => {
    if (more.startsWith("/")) throw new Escape();
    ahead.push(...more.split("/").filter(Boolean).reverse());
  };
  take(path);
  let [folder, followed] = [start, 0];
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    if (name === ".") continue;
    if (name === "..") {
      const parent = above.pop();
      if (!parent) throw new Escape();
      folder = parent;
      continue;
    }
    const node = folder.entries.get(name);
    if (node instanceof Link && (follow || wantsFolder || ahead.length > 0)) {
      if (++followed > MOST_LINKS_FOLLOWED) fail(Errno.LOOP);
      take(node.target);
    } else if (ahead.length === 0) {
      if (wantsFolder && node && !(node instanceof Folder)) fail(Errno.NOTDIR);
      return { folder, name, node, wantsFolder };
    } else {
      above.push(folder);
      folder = node instanceof Folder ? node : fail(node ? Errno.NOTDIR : Errno.NOENT);
    }
  }
  return { folder, name: "", node: folder, wantsFolder };
}

/** A folder that lies in no other, and in which names can be made. */
export function newTree(): Folder {
  return Object.assign(new Folder(), { names: 1 });
}

export class FileSystem {
  readonly root = newTree();
  readonly limit: number;
  #used = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Gives `node` a name that is free. */
  add<T extends Node>(entry: DirEntry, node: T): T {
    if (entry.node) fail(Errno.EXIST);
    checkNewName(entry, node);
    this.#charge(NAME_BYTES + (node.names === 0 ? node.size : 0));
    if (node.names++ > 0 && node instanceof File) node.isOnlyAppended = false;
    enter(entry, node);
    return node;
  }

  remove({ folder, name, node }: DirEntry): void {
    if (!node) fail(Errno.NOENT);
    if (!name) fail(Errno.INVAL);
    if (node instanceof Folder && node.entries.size > 0) fail(Errno.NOTEMPTY);
    folder.entries.delete(name);
    folder.changed = realTime();
    node.names--;
    this.#charge(-NAME_BYTES);
    this.#freeIfUnused(node);
  }

  /** Removes all that a folder holds. */
  empty(top: Folder): void {
    const found: DirEntry[] = [];
    const list = (folder: Folder): void => {
      for (const [name, node] of folder.entries)
        found.push({ folder, name, node, wantsFolder: false });
    };
    list(top);
    // An array's iteration reaches what is added during it.
    for (const { node } of found) if (node instanceof Folder) list(node);
    for (const entry of found.reverse()) this.remove(entry);
  }

  rename(from: DirEntry, to: DirEntry): void {
    const node = from.node ?? fail(Errno.NOENT);
    if (!from.name || !to.name) fail(Errno.INVAL);
    if (node === to.node) return;
    checkNewName(to, node);
    if (liesIn(to.folder, node)) fail(Errno.INVAL);
    if (liesIn(from.folder, to.node)) fail(Errno.NOTEMPTY);
    if (to.node) {
      const replacesFolder = to.node instanceof Folder;
      if (replacesFolder !== node instanceof Folder) {
        fail(replacesFolder ? Errno.ISDIR : Errno.NOTDIR);
      }
      this.remove(to);
    }
    from.folder.entries.delete(from.name);
    from.folder.changed = realTime();
    if (node instanceof File) node.isOnlyAppended = false;
    enter(to, node);
  }

  close(node: Node): void {
    node.opened--;
    this.#freeIfUnused(node);
  }

  /** Writes all of the buffers or, if they do not fit, nothing. Returns their size. */
  write(file: File, offset: number, buffers: Uint8Array[]): number {
    const length = buffers.reduce((sum, buffer) => sum + buffer.length, 0);
    if (length === 0) return 0;
    this.resize(file, Math.max(file.size, offset + length));
    for (const buffer of buffers) {
      file.bytes.set(buffer, offset);
      offset += buffer.length;
    }
    return length;
  }

  /** As `write`, at the file's end. */
  append(file: File, buffers: Uint8Array[]): number {
    const { isOnlyAppended } = file;
    const length = this.write(file, file.size, buffers);
    file.isOnlyAppended = isOnlyAppended;
    return length;
  }

  /** Stores the bytes of `now` that differ from `before`, as far as the file reaches. */
  writeChanges(file: File, offset: number, now: Uint8Array, before: Uint8Array): void {
    const bytes = file.bytes.subarray(offset, Math.min(file.size, offset + now.length));
    let hasChanged = false;
    for (let at = 0; at < bytes.length; at++) {
      if (now[at] === before[at]) continue;
      bytes[at] = now[at] ?? 0;
      hasChanged = true;
    }
    if (hasChanged) [file.written, file.changed, file.isOnlyAppended] = [true, realTime(), false];
  }

  /** Returns how much was read. */
  read(file: File, offset: number, buffers: Uint8Array[]): number {
    let rest = file.bytes.subarray(offset, file.size);
    const before = rest.length;
    for (const buffer of buffers) {
      buffer.set(rest.subarray(0, buffer.length));
      rest = rest.subarray(buffer.length);
    }
    return before - rest.length;
  }

  resize(file: File, size: number): void {
    const room = file.size + this.limit - this.#used;
    if (size > room) fail(Errno.NOSPC);
    if (size > file.bytes.length) {
      const grown = allocate(Math.min(Math.max(size, 2 * file.size), room));
      grown.set(file.bytes);
      file.bytes = grown;
    } else if (size < file.bytes.length / 4) {
      file.bytes = file.bytes.slice(0, size);
    }
    file.bytes.fill(0, size, file.size);
    this.#charge(size - file.size);
    [file.size, file.written, file.changed] = [size, true, realTime()];
    file.isOnlyAppended = false;
  }

  #charge(bytes: number): void {
    if (this.#used + bytes > this.limit) fail(Errno.NOSPC);
    this.#used += bytes;
  }

  #freeIfUnused(node: Node): void {
    if (node.names > 0 || node.opened > 0) return;
    this.#charge(-node.size);
    if (node instanceof File) node.bytes = new Uint8Array();
  }
}

function liesIn(folder: Folder, node: Node | undefined): boolean {
  for (let above: Folder | undefined = folder; above; above = above.parent) {
    if (above === node) return true;
  }
  return false;
}

function checkNewName({ folder, name, wantsFolder }: DirEntry, node: Node): void {
  if (folder.names === 0) fail(Errno.NOENT);
  if (wantsFolder && !(node instanceof Folder)) fail(Errno.NOTDIR);
  if (new TextEncoder().encode(name).length > LONGEST_NAME) fail(Errno.NAMETOOLONG);
}

function enter({ folder, name }: DirEntry, node: Node): void {
  folder.entries.set(name, node);
  folder.changed = realTime();
  if (node instanceof Folder) node.parent = folder;
}

function allocate(size: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(size);
  } catch {
    fail(Errno.NOSPC);
  }
}
