// Draws a deadlock's wait-for graph, beside its explanation.

import type { Deadlock, Frame } from "rmpi-wasm";

import { byId, make, shape, showPanel } from "./dom.js";
import { placeButton } from "./output.js";
import { ranked } from "./ranks.js";

const RING = 88;
/** With more ranks, their calls are left to the explanation. */
const MAX_LABELLED = 8;

type Point = [number, number];

function step([x, y]: Point, angle: number, distance: number): Point {
  return [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
}

/** A curve between the rims of two circles, bent so that two ranks can point at each other. */
function arrow(from: Point, to: Point, radius: number): string {
  const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const isLoop = length === 0;
  const bend = isLoop ? 0.9 : 0.4;
  const reach = isLoop ? 3 * radius : Math.max(radius + 4, length / 2.6);
  const [leaves, arrives] = [angle - bend, angle + (isLoop ? 0 : Math.PI) + bend];
  const tip = step(to, arrives, radius + 3);
  const curve = [step(from, leaves, reach), step(to, arrives, reach), tip];
  const barbs = [step(tip, arrives - 0.5, radius / 2), tip, step(tip, arrives + 0.5, radius / 2)];
  return `M${step(from, leaves, radius + 2).join()} C${curve.join(" ")} M${barbs.join(" ")}`;
}

function drawing({ waits, cycle }: Deadlock): SVGElement {
  const involved = waits.flatMap((wait) => [wait.rank, ...wait.waitsFor]).sort((a, b) => a - b);
  const ranks = [...new Set([...cycle, ...involved])];
  const radius = Math.min(18, (1.5 * RING) / ranks.length);
  // Turned so that no rank lies on the middle line, where its label would have no room.
  const turn = ranks.length % 4 === 0 ? -0.5 : 0;
  const at = (rank: number): Point =>
    step([0, 0], (2 * Math.PI * (ranks.indexOf(rank) + turn)) / ranks.length - Math.PI / 2, RING);
  const inCycle = new Map(cycle.map((rank, index) => [rank, cycle[(index + 1) % cycle.length]]));

  const arrows = waits.flatMap(({ rank, waitsFor }) => {
    const next = inCycle.get(rank);
    return [...new Set([next ?? [], waitsFor].flat())].map((to) =>
      shape("path", { d: arrow(at(rank), at(to), radius), class: to === next ? "cycle" : "" }),
    );
  });
  const nodes = ranks.map((rank) => {
    const [x, y] = at(rank);
    const wait = waits.find((it) => it.rank === rank);
    const label = ranks.length > MAX_LABELLED ? "" : (wait?.call ?? "has ended");
    const node = shape(
      "g",
      { class: wait ? "" : "idle" },
      shape("title", {}, `rank ${rank} ${wait ? `waits for ${wait.awaited}` : "has ended"}`),
      shape("circle", { cx: x, cy: y, r: radius }),
      shape("text", { x, y, class: "number", "font-size": radius }, String(rank)),
      shape("text", { x: x * 1.25, y: y + Math.sign(y) * 30 }, label),
    );
    return ranked(rank, node);
  });

  const frame = {
    viewBox: "-150 -130 300 260",
    role: "img",
    "aria-label": "Who waits for whom",
  };
  return shape("svg", frame, ...arrows, ...nodes);
}

export function showDeadlock(deadlock: Deadlock | undefined, goTo: (place: Frame) => void): void {
  const wasShown = !byId("deadlock").hidden;
  byId("deadlock-tab").hidden = !deadlock;
  if (!deadlock) {
    if (wasShown) showPanel("timeline");
    return;
  }
  const told = (text: string, place: Frame | null | undefined, className = ""): HTMLElement => {
    const link = place?.line ? placeButton(`line ${place.line}`, goTo.bind(null, place)) : "";
    return make("p", { className }, `${text.replace(/\.$/, "")}. `, link);
  };
  const { cycle, groups, causes } = deadlock;
  const ring = [
    ...(cycle.length > 8 ? [...cycle.slice(0, 3), "…", cycle.at(-1)] : cycle),
    cycle[0],
  ];
  const headline = cycle.length ? `The cycle: ${ring.join(" → ")}` : "Waiting for ever";
  const explanation = make(
    "div",
    { tabIndex: 0 },
    make("h2", { className: "bad" }, headline),
    ...groups.map((it) => told(it.text, it.calls[0])),
    ...causes.map((it) => told(it.text, it.place, "faint")),
  );
  byId("deadlock").replaceChildren(drawing(deadlock), explanation);
  showPanel("deadlock");
}
