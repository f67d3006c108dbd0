// Compiles, runs and checks, one thing at a time, and shows what came of it.

import { type Frame, type Options, type Result, run, type TimeSpent } from "rmpi-wasm";

import { emptyInput, NO_INPUT, reportForPage } from "./advice.js";
import { DOES_NOT_COMPILE, firstFailure, type Ran } from "./checking.js";
import { Compiler } from "./compiler.js";
import { showDeadlock } from "./deadlock.js";
import {
  fromCompiler,
  fromFinding,
  placeIn,
  type LineDiagnostic,
  fromOutcome,
} from "./diagnostics.js";
import { button, byId, download, messageOf, showPanel } from "./dom.js";
import type { Editor } from "./editor.js";
import { type Exercise, inputOf, showVerdict } from "./exercises.js";
import { count, showBytes, showSeconds } from "./format.js";
import type { Join } from "./links.js";
import { showMatrix } from "./matrix.js";
import { OutputPanel } from "./output.js";
import {
  type Bytes,
  hasSameTexts,
  isPython,
  killsOf,
  moduleName,
  splitArguments,
  type Program,
  textsOf,
  withFiles,
} from "./program.js";
import { pythonOptions } from "./python.js";
import { type Point, seriesUpTo, showScaling, timeSpentIn } from "./scaling.js";
import { type FailAt, Timeline } from "./timeline/view.js";
import { showWritten } from "./written.js";

const PAUSE_BEFORE_COMPILING_MS = 800;

const ENDINGS: Record<string, string | undefined> = {
  deadlock: "Deadlock",
  cancelled: "Stopped",
  timedOut: "Out of time",
};

export function setStatus(text: string, className = ""): void {
  Object.assign(byId("status"), { textContent: text, className });
}

export class Runner {
  readonly timeline: Timeline;
  readonly #editor: Editor;
  readonly #output: OutputPanel;
  readonly #compiler = new Compiler(this.#showProgress.bind(this));
  /** The open program, as it is now. */
  readonly #current: () => Program;
  #task: { stop: AbortController; done: Promise<unknown> } | undefined;
  #typing: ReturnType<typeof setTimeout> | undefined;
  #isCompiling = false;
  #diagnostics: LineDiagnostic[] = [];
  /** The sources of the run whose results are shown. */
  #ranTexts = new Map<string, string>();

  constructor(editor: Editor, current: () => Program, failAt: FailAt) {
    this.#editor = editor;
    this.#current = current;
    this.#output = new OutputPanel((place) => {
      editor.goTo(place, "focus");
    });
    this.timeline = new Timeline(this.#goTo.bind(this), failAt);
  }

  /** Forgets the last program's run, since another is open. */
  async reset(): Promise<void> {
    clearTimeout(this.#typing);
    await this.#exclusively(() => {
      this.#clear(undefined);
      showScaling();
      showVerdict("");
      setStatus("Ready");
      return Promise.resolve();
    });
  }

  stop(): void {
    this.#task?.stop.abort();
    if (this.#isCompiling) this.#compiler.interrupt();
  }

  /** Compiles once the typing pauses, which shows errors early and makes Run quicker. */
  edited(): void {
    // What is wrong stays in view while it is being mended.
    if (byId("verdict").className === "good") showVerdict("");
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => {
      if (this.#task || this.#compiler.isBusy) {
        this.edited();
        return;
      }
      const program = { ...this.#current() };
      this.#compiler.compile(program).then(
        ({ log }) => {
          if (!this.#task) this.#mark(program, fromCompiler(textsOf(program), log));
        },
        // The next Run tries again, and says what is wrong.
        () => undefined,
      );
    }, PAUSE_BEFORE_COMPILING_MS);
  }

  async run(join?: Join): Promise<void> {
    const program = { ...this.#current() };
    await this.#exclusively(async (signal) => {
      const module = await this.#compile(program, signal);
      if (!module) return;
      // On a narrow screen it lies below the editor.
      byId("output").scrollIntoView({ block: "nearest" });
      if (join) {
        const { relay, nodes, ranks = program.ranks } = join;
        const [job, token] = [join.job || undefined, join.token || undefined];
        const options = { signal, relay, job, nodes, token };
        await this.#execute(module, { ...program, ranks, seed: null, cluster: "" }, options);
      } else await this.#execute(module, program, { signal });
    });
  }

  async downloadModule(): Promise<void> {
    const program = { ...this.#current() };
    await this.#exclusively(async (signal) => {
      const module = await this.#compile(program, signal);
      if (!module) return;
      download(moduleName(program), module);
      setStatus(`Run it with: rmpi-wasm run -n ${program.ranks} ${moduleName(program)}`);
    });
  }

  /** Runs the program on more and more ranks, up to its own number or the first failure. */
  async scale(): Promise<void> {
    const program = { ...this.#current(), strict: false, trace: true };
    await this.#exclusively(async (signal) => {
      const module = await this.#compile(program, signal);
      if (!module) return;
      const points: Point[] = [];
      showPanel("scaling");
      for (const ranks of seriesUpTo(program.ranks)) {
        this.#clear(program);
        const ran = await this.#execute(module, { ...program, ranks }, { signal });
        if (ran.outcome.kind !== "success" || !ran.trace) return;
        const open = (): void => {
          this.#show(ran, true);
          showPanel("timeline");
        };
        points.push({ ranks, time: ran.simulated ?? timeSpentIn(ran.trace, ranks), open });
        showScaling(points, program.ranks, program.cluster !== "");
      }
      setStatus(`✓ ${count(points.length, "run")} finished`, "good");
    });
  }

  /** Resolves to whether the open program solves the exercise. */
  async check(exercise: Exercise): Promise<boolean> {
    // The exercise's files may include headers, and may be newer than the student's copies.
    const given = inputOf(exercise, exercise.checks[0]).files;
    const program = { ...this.#current(), files: withFiles(this.#current().files, given) };
    const passed = await this.#exclusively(async (signal) => {
      showVerdict("");
      const fault = await firstFailure(exercise, async (settings, options) => {
        signal.throwIfAborted();
        const module = await this.#compile({ ...program, strict: settings.strict ?? true }, signal);
        return module && this.#execute(module, { ...program, ...settings }, { ...options, signal });
      });
      signal.throwIfAborted();
      const isAllStrict = exercise.checks.every((it) => it.cluster === null);
      const runs = count(exercise.checks.length, isAllStrict ? "strict run" : "check");
      if (fault) showVerdict("bad", `Not yet: ${fault}`);
      else if (hasSameTexts(program, this.#current()))
        showVerdict("good", `✓ Solved. It passed ${runs}.`);
      if (fault && fault !== DOES_NOT_COMPILE) setStatus("Not solved yet", "bad");
      return !fault;
    });
    return passed ?? false;
  }

  /**
   * Aborts the previous task, waits for it, and runs this one. Resolves to `undefined` if it fails.
   */
  async #exclusively<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const [earlier, stop] = [this.#task, new AbortController()];
    earlier?.stop.abort();
    button("stop").disabled = false;
    const done = (async (): Promise<T | undefined> => {
      await earlier?.done;
      try {
        stop.signal.throwIfAborted();
        return await task(stop.signal);
      } catch (error) {
        if (stop.signal.aborted) setStatus("Stopped");
        else {
          setStatus("Could not start", "bad");
          this.#output.report(messageOf(error), "failure");
        }
        return undefined;
      }
    })();
    this.#task = { stop, done };
    await done;
    if (this.#task.done === done) {
      this.#task = undefined;
      button("stop").disabled = true;
    }
    return done;
  }

  async #compile(program: Program, signal: AbortSignal): Promise<Bytes | undefined> {
    // A compilation after a pause in typing would wipe this run's marks.
    clearTimeout(this.#typing);
    this.#clear(program);
    showScaling();
    this.#editor.beginRun();
    showPanel("output");
    setStatus("Compiling…");
    const stopped = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", reject);
    });
    this.#isCompiling = true;
    const { module, log } = await Promise.race([this.#compiler.compile(program), stopped]).finally(
      () => (this.#isCompiling = false),
    );
    this.#output.showLog(log);
    this.#mark(program, fromCompiler(textsOf(program), log), !module);
    if (!module) setStatus("It does not compile", "bad");
    return module;
  }

  async #execute(module: Bytes, program: Program, options: Options): Promise<Ran> {
    const [ranks, texts] = [count(program.ranks, "rank"), textsOf(program)];
    const running = options.relay ? `Running through ${options.relay}…` : `Running on ${ranks}…`;
    let isWaiting = (options.nodes ?? 1) > 1;
    let began = performance.now();
    let simulated: TimeSpent | undefined;
    setStatus(
      options.relay
        ? `Connecting to ${options.relay}…`
        : `Starting ${ranks}${isPython(program.name) ? " of Python" : ""}…`,
    );
    this.#compiler.makeRoomFor(program.ranks);
    const result = await run(module, {
      ...options,
      name: moduleName(program),
      ranks: program.ranks,
      args: splitArguments(program.args),
      stdin:
        program.stdin || emptyInput(this.#output.report.bind(this.#output, NO_INPUT, "notice")),
      files: new Map(program.files.map(({ name, bytes }) => [name, bytes])),
      sources: program.module ? {} : texts,
      ...pythonOptions(program),
      check: program.strict,
      seed: program.seed ?? undefined,
      simulate: program.cluster || undefined,
      survive: program.survive,
      kill: killsOf(program),
      trace: program.trace,
      onStart: () => {
        began = performance.now();
        const nodes = count(options.nodes ?? 1, "node");
        setStatus(isWaiting ? `Connected. The job starts once all ${nodes} are there…` : running);
      },
      onOutput: (output) => {
        if (isWaiting) setStatus(running);
        isWaiting = false;
        this.#output.add(output);
        options.onOutput?.(output);
      },
      onUnfinishedLine: this.#output.preview.bind(this.#output),
      onNotice: (notice) => {
        this.#output.report(notice.text, "notice");
        if (notice.kind === "simulated") simulated = notice.detail;
        if (notice.kind !== "warning") return;
        this.#mark(program, [
          ...this.#diagnostics,
          ...fromFinding(texts, notice.detail, "warning"),
        ]);
      },
    });
    const { outcome, report, status } = result;
    // `MPI_Abort` with the code 0 is a failure whose status is 0.
    const isFailure = !["success", "survived", "cancelled"].includes(outcome.kind);
    const seconds = showSeconds(simulated?.seconds ?? (performance.now() - began) / 1000);
    const finished = `✓ ${ranks} finished in ${seconds}${simulated ? " of simulated time" : ""}`;
    if (outcome.kind === "success") setStatus(finished, "good");
    else if (outcome.kind === "survived") {
      setStatus(
        `✓ Finished in ${seconds}, and lost ${count(outcome.detail.length, "rank")}`,
        "good",
      );
      this.#output.report(report, "notice");
    } else
      setStatus(ENDINGS[outcome.kind] ?? `Failed with status ${status}`, isFailure ? "bad" : "");
    this.#show(result, simulated !== undefined);
    if (isFailure) {
      this.#output.report(reportForPage(result, program.strict), "failure");
      this.#mark(program, [...fromOutcome(texts, outcome, report), ...this.#diagnostics], true);
    }
    return { ...result, simulated };
  }

  #clear(program: Program | undefined): void {
    this.#ranTexts = program ? textsOf(program) : new Map<string, string>();
    this.#output.clear([...this.#ranTexts.keys()]);
    this.#show(undefined);
  }

  #show(result: Result | undefined, marksPath = false): void {
    const { outcome, trace, files = new Map<string, Bytes>() } = result ?? {};
    this.#output.draw();
    showWritten(files);
    this.timeline.show(trace, marksPath);
    showMatrix(trace);
    showDeadlock(outcome?.kind === "deadlock" ? outcome.detail : undefined, (frame) => {
      this.#goTo(frame, "focus");
    });
  }

  /** Marks lines, unless the text has changed since `program` was taken. */
  #mark(program: Program, diagnostics: LineDiagnostic[], reveals = false): void {
    if (!hasSameTexts(program, this.#current())) return;
    this.#editor.mark((this.#diagnostics = diagnostics));
    const first = diagnostics.find((it) => it.severity === "error");
    if (reveals && first) this.#editor.goTo(first, "view");
  }

  #goTo(frame: Frame, moves: "cursor" | "focus"): void {
    const place = placeIn(this.#ranTexts, frame);
    if (place) this.#editor.goTo(place, moves);
  }

  #showProgress(fraction: number | undefined): void {
    const bar = byId("progress", HTMLProgressElement);
    bar.hidden = fraction === undefined;
    bar.value = fraction ?? 0;
    if (!this.#isCompiling) return;
    setStatus(bar.hidden ? "Compiling…" : `Loading the compiler (${showBytes(CLANG_BYTES)})…`);
  }
}
