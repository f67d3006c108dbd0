// The communication matrix: how many bytes each rank sent to each other.

import type { Trace } from "rmpi-wasm";

import { byId, make } from "./dom.js";
import { count, showBytes } from "./format.js";
import { chip } from "./ranks.js";

/** With more ranks, a cell has no room for its figure, and only some rows and columns have their ranks. */
const MAX_LABELLED = 10;
const NOTE =
  "Bytes from a row's rank to a column's. A collective counts for each rank that needs the data.";

export function showMatrix(trace: Trace | undefined): void {
  if (!trace?.traffic.length) {
    const text = trace
      ? "No data went from one rank to another."
      : "After a run with Trace on, this shows who sent how much to whom.";
    byId("matrix").replaceChildren(make("p", { className: "empty" }, text));
    return;
  }
  const ends = trace.traffic.flatMap(({ from, to }) => [from, to]);
  const ranks = [...new Set([...trace.events.rank, ...ends])].sort((a, b) => a - b);
  const cells = new Map(trace.traffic.map((it) => [[it.from, it.to].join(), it]));
  const most = Math.max(1, ...Array.from(cells.values(), (it) => it.bytes));
  const cell = (from: number, to: number): HTMLElement => {
    const traffic = cells.get([from, to].join());
    if (!traffic) return make("td");
    const [size, share] = [showBytes(traffic.bytes), Math.sqrt(traffic.bytes / most)];
    const title = `rank ${from} to rank ${to}: ${size} in ${count(traffic.transfers, "transfer")}`;
    const isHeavy = share > 0.6;
    const element = make("td", { title, className: isHeavy ? "heavy" : "" }, size);
    // The middle shades are skipped, since no text is legible on them.
    element.style.setProperty("--share", `${(isHeavy ? 55 : 15) + 45 * share}%`);
    return element;
  };
  const labelStep = Math.ceil(ranks.length / MAX_LABELLED);
  const heading = (scope: string, rank: number): HTMLElement =>
    make("th", { scope }, ranks.indexOf(rank) % labelStep === 0 ? chip(rank) : "");
  const table = make(
    "table",
    { className: ranks.length > MAX_LABELLED ? "dense" : "" },
    make("tr", {}, make("th"), ...ranks.map((to) => heading("col", to))),
    ...ranks.map((from) =>
      make("tr", {}, heading("row", from), ...ranks.map((to) => cell(from, to))),
    ),
  );
  table.style.setProperty("--ranks", String(ranks.length));
  byId("matrix").replaceChildren(table, make("p", { className: "faint" }, NOTE));
}
