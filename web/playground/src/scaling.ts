// The Scaling view: a series' speed-up beside the ideal one, and what each run spent its time on.

import type { TimeSpent, Trace } from "rmpi-wasm";

import { byId, make, shape } from "./dom.js";
import { count, showSeconds } from "./format.js";

/** The side of the plot's square, in the drawing's units. */
const SIDE = 200;
const STATES = ["computing", "transferring", "waiting"] as const;

export interface Point {
  ranks: number;
  time: TimeSpent;
  /** Shows the run's timeline. */
  open: () => void;
}

/** The powers of two below `most`, and that itself. */
export function seriesUpTo(most: number): number[] {
  return [...Array.from({ length: Math.ceil(Math.log2(most)) }, (_, power) => 2 ** power), most];
}

/** Of a real run, as `Trace::time_spent` in `report/` has it. */
export function timeSpentIn({ duration, totals, waited }: Trace, ranks: number): TimeSpent {
  const share = (seconds: number): number => Math.min(1, seconds / (ranks * duration));
  const inMpi = share(totals.reduce((sum, total) => sum + total.seconds, 0));
  const waiting = Math.min(inMpi, share(waited));
  return { seconds: duration, computing: 1 - inMpi, transferring: inMpi - waiting, waiting };
}

const percent = (share: number): string => `${Math.round(100 * share)}%`;

/** Both axes are logarithmic, and end at the series' last number of ranks. */
function plot(points: Point[], speedUp: (point: Point) => number, most: number): SVGElement {
  const lowest = Math.min(1, ...points.map(speedUp));
  const highest = Math.max(2, most, ...points.map(speedUp));
  const x = (ranks: number): number => (SIDE * Math.log(ranks)) / Math.log(Math.max(2, most));
  const y = (value: number): number =>
    (SIDE * Math.log(highest / value)) / Math.log(highest / lowest);
  const ticks = seriesUpTo(most).filter((it) => it === most || 1.4 * it < most);
  const grid = ticks.flatMap((tick) => [
    shape("path", { class: "grid", d: `M${x(tick)},0V${SIDE}M0,${y(tick)}H${SIDE}` }),
    shape("text", { x: x(tick), y: SIDE + 14 }, String(tick)),
    shape("text", { x: -16, y: y(tick) }, String(tick)),
  ]);
  const dots = points.map((point) => {
    const label = `${count(point.ranks, "rank")}: speed-up ${speedUp(point).toFixed(2)}`;
    const place = { cx: x(point.ranks), cy: y(speedUp(point)), r: 6 };
    const dot = shape("circle", place, shape("title", {}, label));
    dot.onclick = point.open;
    return dot;
  });
  const curve = points.map((point) => `${x(point.ranks)},${y(speedUp(point))}`).join(" ");
  return shape(
    "svg",
    {
      viewBox: `-46 -12 ${SIDE + 62} ${SIDE + 50}`,
      role: "img",
      "aria-label": "Speed-up by ranks",
    },
    ...grid,
    shape("text", { x: SIDE / 2, y: SIDE + 30 }, "ranks"),
    shape("text", { transform: `translate(-38 ${SIDE / 2}) rotate(-90)` }, "speed-up"),
    shape("path", { class: "ideal", d: `M0,${y(1)}L${x(most)},${y(most)}` }),
    shape("text", { x: x(most) - 36, y: y(most) + 10 }, "ideal"),
    shape("polyline", { points: curve }),
    ...dots,
  );
}

function row(point: Point, speedUp: number): HTMLElement {
  const { ranks, time, open } = point;
  const title = STATES.map((state) => `${percent(time[state])} ${state}`).join(", ");
  const parts = STATES.map((state) => {
    const part = make("i", { className: state });
    part.style.width = `${100 * time[state]}%`;
    return part;
  });
  const cells = [
    make("button", { className: "place", onclick: open }, count(ranks, "rank")),
    showSeconds(time.seconds),
    speedUp.toFixed(2),
    percent(speedUp / ranks),
    make("div", { className: "shares", title, role: "img", ariaLabel: title }, ...parts),
  ];
  return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
}

/** `points` are the runs so far of a series that goes up to `most` ranks. */
export function showScaling(points: Point[] = [], most = 1, isSimulated = false): void {
  const [first] = points;
  if (!first) {
    const text = "Choose a Cluster and the most Ranks, and press Scale to see the speed-up.";
    byId("scaling").replaceChildren(make("p", { className: "empty" }, text));
    return;
  }
  const speedUp = (point: Point): number => first.time.seconds / point.time.seconds;
  const key = STATES.map((state) => make("span", {}, make("i", { className: state }), state));
  const headings = [
    "",
    "time",
    "speed-up",
    "efficiency",
    make("div", { className: "key" }, ...key),
  ];
  const table = make(
    "table",
    {},
    make("tr", {}, ...headings.map((it) => make("th", { scope: "col" }, it))),
    ...points.map((point) => row(point, speedUp(point))),
  );
  const note = isSimulated
    ? "Click a point for its timeline and critical path."
    : "These runs have shared this device's few cores. Choose a Cluster to see more of the curve.";
  const side = make("div", { tabIndex: 0 }, table, make("p", { className: "faint" }, note));
  byId("scaling").replaceChildren(plot(points, speedUp, most), side);
}
