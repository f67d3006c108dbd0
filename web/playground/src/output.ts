// What the compiler, the ranks and the host printed.

import Anser from "anser";
import type { Output, UnfinishedLine } from "rmpi-wasm";

import type { Place } from "./diagnostics.js";
import { byId, input, make } from "./dom.js";
import { count } from "./format.js";
import { chip, ranked } from "./ranks.js";

const MAX_LINES = 2000;
const MAX_LINE_SIZE = 2000;
const MAX_REPORTS = 100;
const REDRAW_MS = 100;

interface Line {
  rank: number;
  stream: string;
  text: string;
  element?: HTMLElement;
}

export function placeButton(text: string, onclick: () => void): HTMLElement {
  return make("button", { className: "place", onclick }, text);
}

export class OutputPanel {
  readonly #panel = byId("output");
  readonly #goTo: (place: Place) => void;
  #names: string[] = [];
  #lines: Line[] = [];
  /** The lines that are not ended yet, by rank and stream. They stand below the others. */
  readonly #unfinished = new Map<string, Line>();
  #dropped = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #drawnAt = 0;

  constructor(goTo: (place: Place) => void) {
    this.#goTo = goTo;
    input("by-rank").onchange = this.draw.bind(this);
  }

  /** Clears the panel for a run of the sources with these names, or for no run. */
  clear(names: string[]): void {
    this.#names = names;
    this.#lines = [];
    this.#unfinished.clear();
    this.#dropped = 0;
    this.#panel.classList.toggle("used", names.length > 0);
    for (const id of ["log", "report"]) byId(id).replaceChildren();
    this.draw();
  }

  showLog(log: string): void {
    const lines = log.split("\n").filter(Boolean).slice(0, MAX_LINES);
    const shown = lines.map((line) => {
      const className = / error: /.test(line) ? "bad" : / warning: /.test(line) ? "warning" : "";
      return make("pre", { className }, ...this.#linked(line));
    });
    byId("log").replaceChildren(...shown);
  }

  report(text: string, className: "failure" | "notice"): void {
    if (className === "notice" && byId("report").childElementCount >= MAX_REPORTS) return;
    this.draw();
    const shown = make("pre", { className }, ...this.#linked(text));
    byId("report").append(shown);
    this.#panel.scrollTop +=
      shown.getBoundingClientRect().top - this.#panel.getBoundingClientRect().top - 40;
  }

  add({ rank, stream, text }: Output): void {
    this.#unfinished.delete([rank, stream].join());
    for (const printed of text.replace(/\r?\n$/, "").split(/\r?\n/)) {
      this.#lines.push({ rank, stream, text: visible(printed) });
    }
    if (this.#lines.length > 2 * MAX_LINES) this.#trim();
    this.#drawSoon();
  }

  preview({ rank, stream, text }: UnfinishedLine): void {
    this.#unfinished.set([rank, stream].join(), { rank, stream, text: visible(text) });
    this.#drawSoon();
  }

  #drawSoon(): void {
    this.#timer ??= setTimeout(this.draw.bind(this), this.#drawnAt + REDRAW_MS - performance.now());
  }

  draw(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#trim();
    const panel = this.#panel;
    const follows = panel.scrollTop + panel.clientHeight >= panel.scrollHeight - 30;
    const isByRank = byId("lines").classList.toggle("by-rank", input("by-rank").checked);
    const lines = [...this.#lines, ...this.#unfinished.values()];
    byId("lines").replaceChildren(...(isByRank ? sectionsOf(lines) : lines.map(elementOf)));
    byId("dropped").hidden = this.#dropped === 0;
    byId("dropped").textContent = `Not shown: ${count(this.#dropped, "earlier line")}.`;
    if (follows) panel.scrollTop = panel.scrollHeight;
    if (lines.length > 0) this.#drawnAt = performance.now();
  }

  #trim(): void {
    this.#dropped += this.#lines.splice(0, this.#lines.length - MAX_LINES).length;
  }

  /** Turns each `name:line` into a button that goes there. */
  #linked(text: string): (Node | string)[] {
    const names = this.#names.map((name) => name.replace(/[.+()]/g, "\\$&")).join("|");
    const place = new RegExp(`(?<![^\\s(])(?:\\.?/)*((?:${names})(?::\\d+|$))`, "m");
    return text.split(place).map((part, at) => {
      if (at % 2 === 0) return part;
      const [file = "", line] = part.split(":");
      // In WebKit, a crash has a file but no line.
      if (!line) return part;
      return placeButton(part, this.#goTo.bind(null, { file, line: Number(line) }));
    });
  }
}

/** On a terminal, a progress bar's states overwrite each other. */
function visible(printed: string): string {
  const line = printed.split("\r").filter(Boolean).at(-1) ?? "";
  return line.length > MAX_LINE_SIZE ? `${line.slice(0, MAX_LINE_SIZE)}…` : line;
}

function sectionsOf(all: Line[]): HTMLElement[] {
  const ranks = [...new Set(all.map((line) => line.rank))].sort((a, b) => a - b);
  return ranks.map((rank) => {
    const lines = all.filter((line) => line.rank === rank).map(elementOf);
    return ranked(rank, make("section", {}, make("h3", {}, `Rank ${rank}`), ...lines));
  });
}

/** The text with a terminal's colours, and without its other escape sequences. */
function coloured(text: string): (Node | string)[] {
  return Anser.ansiToJson(text).map(({ content, fg, decorations }) => {
    const isBold = decorations.includes("bold");
    if (!fg && !isBold) return content;
    const span = make(isBold ? "b" : "span", {}, content);
    // Mixed with the text's own colour, each is legible in both themes.
    if (fg) span.style.color = `color-mix(in oklab, rgb(${fg}) 70%, var(--text))`;
    return span;
  });
}

function elementOf(line: Line): HTMLElement {
  const { rank, stream, text } = line;
  line.element ??= make(
    "div",
    { className: `line ${stream}` },
    chip(rank),
    make("samp", {}, ...coloured(text)),
  );
  return line.element;
}
