// Draws one frame of the timeline.

import { isDark } from "../appearance.js";
import { timeUnit } from "../format.js";
import { hueOf } from "../ranks.js";
import { type Arrow, type Call, firstFrom, KINDS, type Lane, type Model } from "./model.js";

/** More would hide the calls, and take long to draw. */
const MAX_ARROWS = 250;
/** However short a call is, it can be seen and clicked. */
const MIN_BAR_PIXELS = 4;

export const PATH_COLOUR = "#e5383b";

export function kindColour(kind: number): string {
  const hue = KINDS[kind]?.hue;
  return `oklch(${isDark() ? 0.72 : 0.8} ${hue === undefined ? "0.02 260" : `0.125 ${hue}`})`;
}

/** Where times and lanes lie on the canvas, in CSS pixels. */
export class Scale {
  readonly rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  readonly left = 2.6 * this.rem;
  readonly top = 1.6 * this.rem;
  readonly width: number;
  readonly height: number;
  readonly laneHeight: number;
  readonly start: number;
  readonly secondsAPixel: number;

  constructor(canvas: HTMLCanvasElement, lanes: number, view: { start: number; end: number }) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.laneHeight = Math.min(4 * this.rem, (this.height - this.top - 2) / lanes);
    this.start = view.start;
    this.secondsAPixel = (view.end - view.start) / (this.width - this.left);
  }

  /** Times far outside the view are clamped, since a canvas draws huge shapes badly. */
  clampedX(time: number): number {
    return Math.max(this.left - 2, Math.min(this.width + 2, this.x(time)));
  }

  x(time: number): number {
    return this.left + (time - this.start) / this.secondsAPixel;
  }

  time(x: number): number {
    return this.start + (x - this.left) * this.secondsAPixel;
  }

  middle(lane: number): number {
    return this.top + (lane + 0.5) * this.laneHeight;
  }

  lane(y: number): number {
    return Math.floor((y - this.top) / this.laneHeight);
  }
}

export class Painter {
  readonly #pen: CanvasRenderingContext2D;
  readonly #scale: Scale;
  readonly #ink = isDark() ? "#e2e8f2" : "#1a2230";
  readonly #colours = KINDS.map((_, kind) => kindColour(kind));
  readonly #barHeight: number;

  constructor(pen: CanvasRenderingContext2D, scale: Scale) {
    this.#pen = pen;
    this.#scale = scale;
    this.#barHeight = Math.max(1, Math.min(scale.laneHeight * 0.68, 1.7 * scale.rem));
  }

  /** Returns `n` if only one arrow in `n` was drawn. */
  paint({ lanes, arrows, path }: Model, chosen: Call | undefined): number {
    const [pen, { width, height, left, rem }] = [this.#pen, this.#scale];
    pen.clearRect(0, 0, width, height);
    pen.font = `${0.78 * rem}px system-ui, sans-serif`;
    pen.textBaseline = "middle";
    this.#axis();
    lanes.forEach((lane, index) => {
      this.#calls(lane, index);
    });
    const stride = this.#arrows(arrows);
    this.#path(path);
    if (chosen) this.#outline(chosen);
    pen.clearRect(0, 0, left, height);
    this.#labels(lanes);
    return stride;
  }

  #axis(): void {
    const [pen, scale] = [this.#pen, this.#scale];
    const least = 6 * scale.rem * scale.secondsAPixel;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const end = scale.time(scale.width);
    const [unit, perSecond] = timeUnit(end);
    const decimals = Math.max(0, Math.ceil(-Math.log10(step * perSecond) - 1e-9));
    pen.textAlign = "left";
    for (let tick = Math.max(0, Math.ceil(scale.start / step)); tick * step < end; tick++) {
      const x = Math.round(scale.x(tick * step));
      pen.fillStyle = `${this.#ink}1c`;
      pen.fillRect(x, 0, 1, scale.height);
      pen.fillStyle = `${this.#ink}b0`;
      pen.fillText(`${(tick * step * perSecond).toFixed(decimals)} ${unit}`, x + 4, scale.top / 2);
    }
  }

  /**
   * Skips calls that end within a pixel already drawn, and merges adjacent ones of the same kind.
   */
  #calls({ calls }: Lane, lane: number): void {
    const [pen, scale] = [this.#pen, this.#scale];
    const y = Math.round(scale.middle(lane) - this.#barHeight / 2);
    pen.fillStyle = `${this.#ink}38`;
    pen.fillRect(scale.left, Math.floor(scale.middle(lane)), scale.width, 1);

    const bars: { from: number; to: number; call: Call }[] = [];
    for (let index = firstFrom(calls, scale.start), drawn = 0; drawn < scale.width;) {
      const call = calls[index];
      if (!call) break;
      const from = Math.max(drawn, Math.floor(scale.clampedX(call.start)));
      drawn = Math.max(from + MIN_BAR_PIXELS, Math.floor(scale.clampedX(call.end)));
      const last = bars.at(-1);
      if (last?.to === from && last.call.kind === call.kind && drawn - from <= MIN_BAR_PIXELS)
        last.to = drawn;
      else bars.push({ from, to: drawn, call });
      index = firstFrom(calls, scale.time(drawn), index + 1);
    }
    this.#colours.forEach((colour, kind) => {
      pen.fillStyle = colour;
      for (const { from, to, call } of bars) {
        if (call.kind === kind)
          pen.fillRect(from, y, to - from - Number(to - from > 5), this.#barHeight);
      }
    });
    if (this.#barHeight < 0.8 * scale.rem) return;
    pen.fillStyle = "#10151d";
    for (const { from, call } of bars) {
      const room = scale.clampedX(call.end) - from - 8;
      if (room > scale.rem && room > pen.measureText(call.name).width) {
        pen.fillText(call.name, Math.max(from, scale.left) + 4, y + this.#barHeight / 2 + 0.5);
      }
    }
  }

  #arrows(arrows: Arrow[]): number {
    const [pen, scale] = [this.#pen, this.#scale];
    const [start, end] = [scale.start, scale.time(scale.width)];
    const isVisible = (arrow: Arrow): boolean => arrow.start <= end && arrow.end >= start;
    const visible = arrows.reduce((sum, arrow) => sum + Number(isVisible(arrow)), 0);
    const stride = 2 ** Math.max(0, Math.ceil(Math.log2(visible / MAX_ARROWS)));
    pen.strokeStyle = pen.fillStyle = `${this.#ink}${stride > 1 ? "55" : "d0"}`;
    pen.lineWidth = visible > 50 ? 1 : scale.rem / 11;
    // Chosen by a hash of the index, which favours no rank and keeps its choice during a pan.
    const bound = 2 ** 32 / stride;
    arrows.forEach((arrow, index) => {
      if (isVisible(arrow) && Math.imul(index, 0x9e3779b1) >>> 0 < bound) this.#arrow(arrow);
    });
    pen.setLineDash([]);
    return stride;
  }

  #arrow({ fromLane, toLane, start, end, isAccess }: Arrow): void {
    const [pen, scale] = [this.#pen, this.#scale];
    const [x0, y0] = [scale.x(start), scale.middle(fromLane)];
    const [x1, y1] = [scale.x(end), scale.middle(toLane)];
    const [from, to] = [scale.clampedX(start), scale.clampedX(end)];
    const slope = (y1 - y0) / (x1 - x0) || 0;
    pen.setLineDash(isAccess ? [4, 3] : []);
    pen.beginPath();
    pen.moveTo(from, from === x0 ? y0 : y0 + slope * (from - x0));
    pen.lineTo(to, to === x1 ? y1 : y1 + slope * (to - x1));
    pen.stroke();
    if (to !== x1) return;
    const [angle, size] = [
      Math.atan2(y1 - y0, x1 - x0),
      Math.min(0.55 * scale.rem, scale.laneHeight),
    ];
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const turn of [-0.42, 0.42]) {
      pen.lineTo(x1 - size * Math.cos(angle + turn), y1 - size * Math.sin(angle + turn));
    }
    pen.fill();
  }

  #path(path: Model["path"]): void {
    const [pen, scale] = [this.#pen, this.#scale];
    const [start, end] = [scale.start, scale.time(scale.width)];
    const visible = path.filter((it) => it.start <= end && it.end >= start);
    const stride = Math.ceil(visible.length / scale.width);
    pen.strokeStyle = PATH_COLOUR;
    pen.lineWidth = 2.5;
    pen.beginPath();
    for (const it of visible.filter((_, index) => index % stride === 0)) {
      pen.lineTo(scale.clampedX(it.start), scale.middle(it.lane));
      pen.lineTo(scale.clampedX(it.end), scale.middle(it.lane));
    }
    pen.stroke();
  }

  #outline({ lane, start, end }: Call): void {
    const [pen, scale, height] = [this.#pen, this.#scale, this.#barHeight];
    const x = scale.clampedX(start);
    pen.strokeStyle = this.#ink;
    pen.lineWidth = 2;
    pen.strokeRect(x - 1, scale.middle(lane) - height / 2, scale.clampedX(end) - x + 2, height);
  }

  #labels(lanes: Lane[]): void {
    const [pen, scale] = [this.#pen, this.#scale];
    const height = 1.2 * scale.rem;
    pen.font = `600 ${0.8 * scale.rem}px system-ui, sans-serif`;
    pen.textAlign = "center";
    lanes.forEach(({ rank, label }, lane) => {
      if (lane % Math.ceil(height / scale.laneHeight) !== 0) return;
      const y = Math.min(scale.middle(lane), scale.height - height / 2);
      pen.fillStyle = `oklch(${isDark() ? "0.78 0.13" : "0.52 0.16"} ${hueOf(rank)})`;
      pen.beginPath();
      pen.roundRect(0.5 * scale.rem, y - height / 2, 1.7 * scale.rem, height, 4);
      pen.fill();
      pen.fillStyle = isDark() ? "#171c25" : "#fff";
      pen.fillText(label, 1.35 * scale.rem, y + 1, 1.6 * scale.rem);
    });
  }
}
