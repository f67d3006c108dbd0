// A rank has one colour, wherever it appears.

import { make } from "./dom.js";

/** Steps of the golden angle keep neighbours apart, whatever the number of ranks. */
export const hueOf = (rank: number): number => (255 + rank * 137.5) % 360;

export function ranked<T extends HTMLElement | SVGElement>(rank: number, element: T): T {
  element.classList.add("ranked");
  element.style.setProperty("--hue", String(hueOf(rank)));
  return element;
}

export function chip(rank: number): HTMLElement {
  return ranked(rank, make("span", { className: "chip", title: `rank ${rank}` }, String(rank)));
}
