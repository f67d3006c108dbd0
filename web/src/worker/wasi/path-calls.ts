// WASI's calls on paths. Each path is a folder's descriptor, an address and a length.

import { Errno, FOLLOW_LINKS, Open, refuse, Rights } from "./abi.js";
import type { Descriptors } from "./descriptors.js";
import { File, Folder, Link, type Node, type Spot } from "./filesystem.js";
import type { Calls, World } from "./server.js";
import { setTimes, writeStat } from "./stat.js";

type Path = [fd: number, address: number, length: number];
type Lookup = [fd: number, flags: number, address: number, length: number];

export function pathCalls({ memory, files }: World, descriptors: Descriptors): Calls {
  const look = (...[fd, flags, address, length]: Lookup): Spot =>
    descriptors.locate(fd, memory.path(address, length), (flags & FOLLOW_LINKS) !== 0);
  const at = (...[fd, address, length]: Path): Spot => look(fd, 0, address, length);
  const existing = (spot: Spot): Node => spot.node ?? refuse(Errno.NOENT);

  return {
    path_open(...args: [...Lookup, number, bigint, bigint, number, number]): void {
      const [fd, lookup, address, length, how, rights, , flags, result] = args;
      const [creates, truncates] = [how & Open.CREATE, how & Open.TRUNCATE];
      const [reads, writes] = [(rights & Rights.READ) !== 0n, (rights & Rights.WRITE) !== 0n];
      const exclusive = creates && how & Open.EXCLUSIVE;
      if (how & Open.FOLDER && (creates || truncates)) refuse(Errno.INVAL);

      const spot = look(fd, exclusive ? 0 : lookup, address, length);
      const node =
        exclusive || (creates && !spot.node) ? files.add(spot, new File()) : existing(spot);
      if (node instanceof Link) refuse(Errno.LOOP);
      if (node instanceof Folder) {
        if (creates || truncates || (writes && !(how & Open.FOLDER))) refuse(Errno.ISDIR);
        memory.setU32(result, descriptors.add({ kind: "folder", node }));
        return;
      }
      if (how & Open.FOLDER) refuse(Errno.NOTDIR);
      const opened = descriptors.add({ kind: "file", node, position: 0, flags, reads, writes });
      if (truncates) files.resize(node, 0);
      memory.setU32(result, opened);
    },

    path_create_directory(...path: Path): void {
      files.add(at(...path), new Folder());
    },

    path_remove_directory(...path: Path): void {
      const spot = at(...path);
      if (!(existing(spot) instanceof Folder)) refuse(Errno.NOTDIR);
      files.remove(spot);
    },

    path_unlink_file(...path: Path): void {
      const spot = at(...path);
      if (spot.node instanceof Folder) refuse(Errno.ISDIR);
      files.remove(spot);
    },

    path_rename(fd: number, address: number, length: number, ...to: Path): void {
      files.rename(at(fd, address, length), at(...to));
    },

    path_link(fd: number, flags: number, address: number, length: number, ...to: Path): void {
      const node = existing(look(fd, flags, address, length));
      files.add(at(...to), node instanceof Folder ? refuse(Errno.PERM) : node);
    },

    path_symlink(address: number, length: number, ...path: Path): void {
      const target = memory.path(address, length) || refuse(Errno.NOENT);
      if (target.startsWith("/")) refuse(Errno.PERM);
      files.add(at(...path), new Link(target));
    },

    path_readlink(
      ...[fd, address, length, to, room, result]: [...Path, number, number, number]
    ): void {
      const node = existing(at(fd, address, length));
      if (!(node instanceof Link)) refuse(Errno.INVAL);
      const target = new TextEncoder().encode(node.target).subarray(0, room);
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
