// WASI's calls on paths. Each path is a folder's descriptor, an address and a length.

import { Errno, FOLLOW_LINKS, Open, fail, Rights } from "./abi.js";
import type { Descriptors } from "./descriptors.js";
import { File, Folder, Link, type Node, type DirEntry } from "./filesystem.js";
import type { Calls, CallContext } from "./server.js";
import { setTimes, writeStat } from "./stat.js";

type Path = [fd: number, address: number, length: number];
type Lookup = [fd: number, flags: number, address: number, length: number];

export function pathCalls({ memory, files }: CallContext, descriptors: Descriptors): Calls {
  const look = (...[fd, flags, address, length]: Lookup): DirEntry =>
    descriptors.locate(fd, memory.path(address, length), (flags & FOLLOW_LINKS) !== 0);
  const at = (...[fd, address, length]: Path): DirEntry => look(fd, 0, address, length);
  const existing = (entry: DirEntry): Node => entry.node ?? fail(Errno.NOENT);

  return {
    path_open(...args: [...Lookup, number, bigint, bigint, number, number]): void {
      const [fd, lookup, address, length, how, rights, , flags, result] = args;
      const [creates, truncates] = [how & Open.CREATE, how & Open.TRUNCATE];
      const [reads, writes] = [(rights & Rights.READ) !== 0n, (rights & Rights.WRITE) !== 0n];
      const exclusive = creates && how & Open.EXCLUSIVE;
      if (how & Open.FOLDER && (creates || truncates)) fail(Errno.INVAL);

      const entry = look(fd, exclusive ? 0 : lookup, address, length);
      const node =
        exclusive || (creates && !entry.node) ? files.add(entry, new File()) : existing(entry);
      if (node instanceof Link) fail(Errno.LOOP);
      if (node instanceof Folder) {
        if (creates || truncates || (writes && !(how & Open.FOLDER))) fail(Errno.ISDIR);
        memory.setU32(result, descriptors.add({ kind: "folder", node }));
        return;
      }
      if (how & Open.FOLDER) fail(Errno.NOTDIR);
      const opened = descriptors.add({ kind: "file", node, position: 0, flags, reads, writes });
      if (truncates) files.resize(node, 0);
      memory.setU32(result, opened);
    },

    path_create_directory(...path: Path): void {
      files.add(at(...path), new Folder());
    },

    path_remove_directory(...path: Path): void {
      const entry = at(...path);
      if (!(existing(entry) instanceof Folder)) fail(Errno.NOTDIR);
      files.remove(entry);
    },

    path_unlink_file(...path: Path): void {
      const entry = at(...path);
      if (entry.node instanceof Folder) fail(Errno.ISDIR);
      files.remove(entry);
    },

    path_rename(fd: number, address: number, length: number, ...to: Path): void {
      files.rename(at(fd, address, length), at(...to));
    },

    path_link(fd: number, flags: number, address: number, length: number, ...to: Path): void {
      const node = existing(look(fd, flags, address, length));
      files.add(at(...to), node instanceof Folder ? fail(Errno.PERM) : node);
    },

    path_symlink(address: number, length: number, ...path: Path): void {
      const target = memory.path(address, length) || fail(Errno.NOENT);
      const stored = descriptors.targetForHost(target, path[0], memory.path(path[1], path[2]));
      files.add(at(...path), new Link(stored));
    },

    path_readlink(
      ...[fd, address, length, to, room, result]: [...Path, number, number, number]
    ): void {
      const node = existing(at(fd, address, length));
      if (!(node instanceof Link)) fail(Errno.INVAL);
      const text = descriptors.targetForRank(node.target, memory.path(address, length));
      const target = new TextEncoder().encode(text).subarray(0, room);
      memory.bytes(to, room).set(target);
      memory.setU32(result, target.length);
    },

    path_filestat_get(...[fd, flags, address, length, result]: [...Lookup, number]): void {
      const node = existing(look(fd, flags, address, length));
      writeStat(memory, result, node.type, node);
    },

    path_filestat_set_times(...args: [...Lookup, bigint, bigint, number]): void {
      const [fd, flags, address, length, ...times] = args;
      setTimes(existing(look(fd, flags, address, length)), ...times);
    },
  };
}
