// Turns the rows of the engine's trace into columns of typed arrays, which take far less memory.

import type { TraceRows } from "#engine";

import type { Traced } from "./protocol.js";
import type { Trace } from "./types.js";

function column<T>(rows: T[], key: keyof T): number[] {
  return rows.map((row) => Number(row[key] ?? -1));
}

export async function unpack({ rows, profile, file }: Traced): Promise<Trace> {
  const { events, arrows, ...rest } = JSON.parse(await rows.text()) as TraceRows;
  return {
    ...rest,
    events: {
      length: events.length,
      rank: new Uint32Array(column(events, "rank")),
      thread: new Uint32Array(column(events, "thread")),
      site: new Uint32Array(column(events, "site")),
      start: new Float64Array(column(events, "start")),
      end: new Float64Array(column(events, "end")),
      finished: new Uint8Array(column(events, "finished")),
      calls: new Uint32Array(column(events, "calls")),
      peer: new Int32Array(column(events, "peer")),
      tag: new Int32Array(column(events, "tag")),
      bytes: new Float64Array(column(events, "bytes")),
    },
    arrows: {
      length: arrows.length,
      kind: arrows.map((arrow) => arrow.kind),
      from: new Uint32Array(column(arrows, "from")),
      to: new Int32Array(column(arrows, "to")),
      toRank: new Uint32Array(column(arrows, "toRank")),
      bytes: new Float64Array(column(arrows, "bytes")),
    },
    profile,
    file,
  };
}
