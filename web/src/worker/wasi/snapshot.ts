// Fills a file system with what a job is given, and later tells what the job has changed.

import type { Change, Entry } from "../../protocol.js";
import { StartError } from "../../types.js";
import { Errno, ErrnoError, fail } from "./abi.js";
import { File, type FileSystem, Folder, Link, type Node, resolve } from "./filesystem.js";

export class Snapshot {
  readonly #files: FileSystem;
  readonly #given: Map<string, Node>;

  constructor(files: FileSystem, entries: Entry[]) {
    this.#files = files;
    for (const entry of entries) {
      try {
        this.#add(entry);
      } catch (error) {
        const isFull = error instanceof ErrnoError && error.errno === Errno.NOSPC;
        const why = isFull
          ? `the files pass their limit of ${String(files.limit)} bytes\nRaise maxFileBytes.`
          : "its path is taken or not valid\nGive each file a path of its own, without `..`.";
        throw new StartError(`cannot make the file ${JSON.stringify(entry.path)}: ${why}`);
      }
    }
    this.#given = this.#list();
  }

  /** What is new or changed, each folder before its contents, and then what is gone, in reverse. */
  changes(): Change[] {
    const present = this.#list();
    const made = [...present].flatMap(([path, node]): Change[] => {
      const given = this.#given.get(path);
      if (node instanceof Folder) return given instanceof Folder ? [] : [{ path, kind: "folder" }];
      if (node instanceof Link)
        return given === node ? [] : [{ path, kind: "link", target: node.target }];
      if (given === node && !node.written) return [];
      const appended = node.isOnlyAppended && (given ?? node) === node;
      return [{ path, kind: "file", bytes: node.bytes.slice(0, node.size), appended }];
    });
    const gone = [...this.#given.keys()].filter((path) => !present.has(path)).reverse();
    return [...made, ...gone.map((path): Change => ({ path, kind: "removed" }))];
  }

  #add(entry: Entry): void {
    const names = entry.path.split("/").filter(Boolean);
    const last = entry.kind === "folder" ? "" : (names.pop() ?? "");
    let folder = this.#files.root;
    for (const name of names) {
      const found = resolve(folder, name, false);
      const node = found.node ?? this.#files.add(found, new Folder());
      folder = node instanceof Folder ? node : fail(Errno.NOTDIR);
    }
    if (entry.kind === "folder") return;
    const node =
      entry.kind === "link"
        ? new Link(entry.target)
        : Object.assign(new File(), { bytes: entry.bytes, size: entry.bytes.length });
    this.#files.add(resolve(folder, last, false), node);
  }

  #list(): Map<string, Node> {
    const found = new Map(this.#files.root.entries);
    // A map's iteration reaches what is added during it.
    for (const [path, node] of found) {
      if (!(node instanceof Folder)) continue;
      for (const [name, child] of node.entries) found.set(`${path}/${name}`, child);
    }
    return found;
  }
}
