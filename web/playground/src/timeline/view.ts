// The timeline's zoom, pan and choice of a call, by pointer and by keyboard.

import type { Frame, Trace } from "rmpi-wasm";

import { button, byId, download, make, on } from "../dom.js";
import { count, showSeconds } from "../format.js";
import { type Call, KINDS, Model } from "./model.js";
import { kindColour, Painter, PATH_COLOUR, Scale } from "./paint.js";

const SHORTEST_VIEW = 1e-5;
const DRAG_PIXELS = 4;

type GoTo = (place: Frame, moves: "cursor" | "focus") => void;

/** Runs the program again, and kills a rank as it begins its call with this number. */
export type FailAt = (rank: number, call: number) => Promise<void>;

export class Timeline {
  readonly #canvas = byId("canvas", HTMLCanvasElement);
  readonly #goTo: GoTo;
  #model: Model | undefined;
  #view = { start: 0, end: 1 };
  #chosen: Call | undefined;
  #hovered: Call | undefined;
  #isFrameDue = false;

  constructor(goTo: GoTo, failAt: FailAt) {
    this.#goTo = goTo;
    new ResizeObserver(this.redraw.bind(this)).observe(this.#canvas);
    on("zoom-in", "click", this.#zoom.bind(this, 0.5, undefined));
    on("zoom-out", "click", this.#zoom.bind(this, 2, undefined));
    on("zoom-fit", "click", this.#fit.bind(this));
    on("fail-here", "click", async () => {
      const place = this.#chosen && this.#model?.numberOf(this.#chosen);
      if (place) await failAt(...place);
    });
    on("get-trace", "click", () => {
      if (this.#model) download("trace.json", this.#model.trace.file);
    });
    this.#canvas.onkeydown = this.#press.bind(this);
    this.#canvas.addEventListener("wheel", this.#turn.bind(this), { passive: false });
    this.#followPointers();
  }

  show(trace: Trace | undefined, marksPath: boolean): void {
    this.#model = trace?.events.length ? new Model(trace, marksPath) : undefined;
    this.#chosen = this.#hovered = undefined;
    byId("no-trace").hidden = Boolean(this.#model);
    byId("timeline-tools").hidden = !this.#model;
    this.#fit();
  }

  redraw(): void {
    if (this.#isFrameDue) return;
    this.#isFrameDue = true;
    requestAnimationFrame(() => {
      this.#isFrameDue = false;
      this.#draw();
    });
  }

  #scale(): Scale {
    return new Scale(this.#canvas, this.#model?.lanes.length ?? 1, this.#view);
  }

  #draw(): void {
    const [canvas, model, scale] = [this.#canvas, this.#model, this.#scale()];
    const pen = canvas.getContext("2d");
    if (!model || !pen || scale.width <= scale.left) return;
    canvas.width = Math.round(scale.width * devicePixelRatio);
    canvas.height = Math.round(scale.height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const stride = new Painter(pen, scale).paint(model, this.#chosen);

    const { events, dropped } = model.trace;
    const entry = (colour: string, label: string): HTMLElement => {
      const swatch = make("i");
      swatch.style.background = colour;
      return make("span", {}, swatch, label);
    };
    const key = [...model.kinds].sort().map((it) => entry(kindColour(it), KINDS[it]?.label ?? ""));
    if (model.path.length > 0) key.push(entry(PATH_COLOUR, "critical path"));
    const facts = [
      `${dropped ? "the last " : ""}${count(events.length, "call")}`,
      `${showSeconds(this.#view.end - this.#view.start)} in view`,
      ...(stride > 1 ? [`1 arrow in ${stride}`] : []),
    ];
    byId("legend").replaceChildren(...key, make("span", {}, facts.join(" · ")));
    button("fail-here").disabled = !this.#chosen || dropped > 0;
    const call = this.#hovered ?? this.#chosen;
    const text = call
      ? model.describe(call)
      : "Scroll to zoom, drag to pan, and click a call to see its line.";
    if (byId("call").textContent !== text) byId("call").textContent = text;
  }

  #fit(): void {
    if (this.#model) this.#view = this.#model.busy;
    this.redraw();
  }

  /** Keeps the middle of the view within the run. */
  #look(start: number, length: number): void {
    const { busy, trace } = this.#model ?? {};
    const last = Math.max(busy?.end ?? 0, trace?.duration ?? 0);
    const middle = Math.max(busy?.start ?? 0, Math.min(last, start + length / 2));
    this.#view = { start: middle - length / 2, end: middle + length / 2 };
    this.redraw();
  }

  #pan(pixels: number): void {
    const { start, end } = this.#view;
    this.#look(start + pixels * this.#scale().secondsAPixel, end - start);
  }

  #zoom(factor: number, around: number | undefined): void {
    const { start, end } = this.#view;
    const chosen = this.#chosen?.start ?? NaN;
    const fixed = around ?? (chosen >= start && chosen <= end ? chosen : (start + end) / 2);
    const longest = 2 * Math.max(this.#model?.trace.duration ?? 0, this.#model?.busy.end ?? 0);
    const length = Math.max(SHORTEST_VIEW, Math.min(longest, (end - start) * factor));
    this.#look(fixed - ((fixed - start) * length) / (end - start), length);
  }

  #turn(event: WheelEvent): void {
    event.preventDefault();
    const { deltaX, deltaY, shiftKey, ctrlKey, offsetX } = event;
    if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) this.#pan(deltaX || deltaY);
    else this.#zoom(Math.exp(deltaY / (ctrlKey ? 100 : 300)), this.#scale().time(offsetX));
  }

  #followPointers(): void {
    const canvas = this.#canvas;
    /** Where each finger or button that is down was last. */
    const down = new Map<number, number>();
    let dragged = 0;
    const callAt = ({ offsetX, offsetY }: MouseEvent): Call | undefined => {
      const scale = this.#scale();
      return this.#model?.nearest(
        scale.lane(offsetY),
        scale.time(offsetX),
        10 * scale.secondsAPixel,
      );
    };
    canvas.onpointerdown = ({ pointerId, offsetX }): void => {
      canvas.setPointerCapture(pointerId);
      down.set(pointerId, offsetX);
      dragged = 0;
    };
    canvas.onpointermove = (event): void => {
      const { pointerId, offsetX } = event;
      const before = down.get(pointerId);
      if (before === undefined) {
        this.#hover(callAt(event));
        return;
      }
      down.set(pointerId, offsetX);
      dragged += Math.abs(offsetX - before);
      const other = [...down].find(([id]) => id !== pointerId)?.[1];
      const gap = (x: number): number => Math.max(20, Math.abs(x - (other ?? 0)));
      if (other === undefined) this.#pan(before - offsetX);
      else this.#zoom(gap(before) / gap(offsetX), this.#scale().time(other));
    };
    canvas.onpointerup = canvas.onpointercancel = ({ pointerId }): boolean =>
      down.delete(pointerId);
    canvas.onpointerleave = this.#hover.bind(this, undefined);
    canvas.onclick = (event): void => {
      if (dragged > DRAG_PIXELS) return;
      this.#chosen = callAt(event);
      // The keys that follow are for the timeline.
      this.#visitChosen("cursor");
      this.redraw();
    };
  }

  #hover(call: Call | undefined): void {
    if (call === this.#hovered) return;
    this.#hovered = call;
    this.#canvas.style.cursor = call ? "pointer" : "";
    this.redraw();
  }

  #visitChosen(moves: "cursor" | "focus"): void {
    const place = this.#chosen && this.#model?.placeOf(this.#chosen);
    if (place) this.#goTo(place, moves);
  }

  #press(event: KeyboardEvent): void {
    const zoomIn = this.#zoom.bind(this, 0.5, undefined);
    const action = {
      "+": zoomIn,
      "=": zoomIn,
      "-": this.#zoom.bind(this, 2, undefined),
      "0": this.#fit.bind(this),
      Enter: this.#visitChosen.bind(this, "focus"),
      ArrowLeft: this.#step.bind(this, 0, -1),
      ArrowRight: this.#step.bind(this, 0, 1),
      ArrowUp: this.#step.bind(this, -1, 0),
      ArrowDown: this.#step.bind(this, 1, 0),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** Chooses a neighbouring call, and brings it into view. */
  #step(lanes: number, calls: number): void {
    const [model, from, { start, end }] = [this.#model, this.#chosen, this.#view];
    if (!model) return;
    let next: Call | undefined;
    if (!from)
      next = model.nearest(
        model.lanes.findIndex((it) => it.calls.length),
        start,
      );
    else if (lanes) next = model.nearest(from.lane + lanes, (from.start + from.end) / 2);
    else {
      const row = model.lanes[from.lane]?.calls ?? [];
      next = row[row.indexOf(from) + calls];
    }
    if (!next) return;
    [this.#chosen, this.#hovered] = [next, undefined];
    if (next.end < start || next.start > end)
      this.#look(next.start - (end - start) / 2, end - start);
    this.redraw();
  }
}
