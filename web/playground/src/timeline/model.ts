// A trace, indexed so that the time to draw any interval depends on the canvas's size and not on
// the number of calls.

import type { Frame, Trace } from "rmpi-wasm";

import { count, showBytes, showSeconds } from "../format.js";

/** A call belongs to the first kind that matches its name. */
export const KINDS = [
  {
    label: "one-sided",
    hue: 305,
    names: /^MPI_(Win_|R?(put|get|accumulate)|Fetch_|Compare_)|^shmem/i,
  },
  { label: "file", hue: 205, names: /^MPI_File_/ },
  { label: "send", hue: 250, names: /send|pready|start/i },
  { label: "receive", hue: 160, names: /recv|probe|parrived/i },
  { label: "wait", hue: 112, names: /wait|test/i },
  { label: "collective", hue: 62, names: /barrier|bcast|gather|scatter|reduce|alltoall|scan/i },
  { label: "other", hue: undefined, names: /./ },
  { label: "never returned", hue: 22, names: /$^/ },
];

export interface Call {
  lane: number;
  start: number;
  end: number;
  /** An index into {@link KINDS}. */
  kind: number;
  name: string;
  /** Its index among the trace's events. */
  event: number;
}

/** The calls of a rank or of one of its threads, in order. They do not overlap. */
export interface Lane {
  rank: number;
  /** Its rank, and for a rank with several threads the thread after a dot. */
  label: string;
  calls: Call[];
}

export interface Arrow {
  fromLane: number;
  toLane: number;
  start: number;
  end: number;
  isAccess: boolean;
}

/** The index of the first call that ends at `time` or later. */
export function firstFrom(calls: Call[], time: number, low = 0): number {
  for (let high = calls.length; low < high;) {
    const middle = (low + high) >> 1;
    if ((calls[middle]?.end ?? Infinity) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Model {
  readonly trace: Trace;
  readonly lanes: Lane[];
  readonly arrows: Arrow[] = [];
  readonly kinds = new Set<number>();
  /** The critical path, if it is to be marked. */
  readonly path: { lane: number; start: number; end: number }[];
  /** The interval in which something happens. A deadlock's long wait is left out. */
  readonly busy: { start: number; end: number };

  constructor(trace: Trace, marksPath: boolean) {
    this.trace = trace;
    const { events, arrows, sites } = trace;
    const ranks = [...new Set([...events.rank, ...arrows.toRank])].sort((a, b) => a - b);
    const threads = new Map(trace.threads);
    this.lanes = ranks.flatMap((rank) =>
      Array.from({ length: threads.get(rank) ?? 1 }, (_, thread) => ({
        rank,
        label: threads.has(rank) ? `${rank}.${thread}` : String(rank),
        calls: [],
      })),
    );
    const laneOf = new Map(
      ranks.map((rank) => [rank, this.lanes.findIndex((it) => it.rank === rank)]),
    );
    this.path = marksPath
      ? trace.path.map((it) => ({ ...it, lane: laneOf.get(it.rank) ?? 0 }))
      : [];
    const kinds = sites.map(({ call }) => KINDS.findIndex(({ names }) => names.test(call)));

    let [first, last, hasStuck] = [Infinity, 0, false];
    const calls = Array.from(events.site, (site, event): Call => {
      const isStuck = !events.finished[event];
      const call = {
        lane: (laneOf.get(events.rank[event] ?? 0) ?? 0) + (events.thread[event] ?? 0),
        start: events.start[event] ?? 0,
        end: events.end[event] ?? 0,
        kind: isStuck ? KINDS.length - 1 : (kinds[site] ?? 0),
        name: sites[site]?.call.replace(/^MPI_/, "") ?? "",
        event,
      };
      this.lanes[call.lane]?.calls.push(call);
      this.kinds.add(call.kind);
      first = Math.min(first, call.start);
      last = Math.max(last, isStuck ? call.start : call.end);
      hasStuck ||= isStuck;
      return call;
    });
    // What is computed before the first call and after the last is on the path too.
    first = Math.min(first, this.path[0]?.start ?? first);
    if (!hasStuck) last = Math.max(last, this.path.at(-1)?.end ?? last);
    const length = Math.max(last - first, 2e-5);
    this.busy = { start: first - length / 100, end: first + length * (hasStuck ? 1.4 : 1.01) };

    arrows.from.forEach((event, index) => {
      const from = calls[event];
      if (!from) return;
      const to = calls[arrows.to[index] ?? -1];
      const lanes = [from.lane, to?.lane ?? laneOf.get(arrows.toRank[index] ?? 0) ?? 0];
      const [fromLane = 0, toLane = 0] = arrows.kind[index] === "get" ? lanes.reverse() : lanes;
      const { end } = to ?? from;
      const isAccess = arrows.kind[index] !== "message";
      this.arrows.push({ fromLane, toLane, start: from.start, end, isAccess });
    });
    this.arrows.sort((a, b) => a.start - b.start);
  }

  /** The call in a lane that is nearest to a time, if one is within `slack` of it. */
  nearest(lane: number, time: number, slack = Infinity): Call | undefined {
    const calls = this.lanes[lane]?.calls ?? [];
    const index = firstFrom(calls, time);
    const distance = (call: Call): number => Math.max(call.start - time, time - call.end, 0);
    const around = calls.slice(Math.max(0, index - 1), index + 1);
    return around.sort((a, b) => distance(a) - distance(b)).find((it) => distance(it) <= slack);
  }

  /** A call's rank, and its number among that rank's, counted from 1. No call may have been dropped. */
  numberOf({ event }: Call): [rank: number, call: number] {
    const { rank, calls } = this.trace.events;
    const own = rank[event] ?? 0;
    return [own, calls.subarray(rank.indexOf(own), event).reduce((sum, it) => sum + it, 1)];
  }

  placeOf({ event }: Call): Frame | undefined {
    return this.trace.sites[this.trace.events.site[event] ?? 0]?.place ?? undefined;
  }

  describe(call: Call): string {
    const { events, sites } = this.trace;
    const columns = [events.rank, events.site, events.peer, events.tag, events.bytes, events.calls];
    const [rank = 0, site = 0, peer = -1, tag = -1, bytes = 0, calls = 1] = columns.map(
      (column) => column[call.event],
    );
    const hasThreads = this.trace.threads.some(([it]) => it === rank);
    const line = this.placeOf(call)?.line;
    const facts = [
      `Rank ${rank}${hasThreads ? `, thread ${events.thread[call.event] ?? 0}` : ""}: ${sites[site]?.call ?? ""}`,
      line && `line ${line}`,
      calls > 1 && count(calls, "call"),
      peer >= 0 && `${KINDS[call.kind]?.label === "collective" ? "root" : "peer"} ${peer}`,
      tag >= 0 && `tag ${tag}`,
      bytes > 0 && showBytes(bytes),
      events.finished[call.event] ? showSeconds(call.end - call.start) : "never returned",
    ];
    return facts.filter(Boolean).join(" · ");
  }
}
