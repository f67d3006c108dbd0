// Compiles, runs and checks, one thing at a time, and shows what came of it.

import { type Frame, type Options, type Result, run } from "rmpi-wasm";

import { Compiler } from "./compiler.js";
import { showDeadlock } from "./deadlock.js";
import { button, byId, download, messageOf, showPanel } from "./dom.js";
import type { Editor } from "./editor.js";
import { type Exercise, faultOf, inputOf, showVerdict } from "./exercises.js";
import type { Join } from "./links.js";
import { compilerMarks, findingMarks, lineIn, type Mark, outcomeMarks } from "./marks.js";
import { showMatrix } from "./matrix.js";
import { OutputPanel } from "./output.js";
import { Timeline } from "./timeline/view.js";
import { count, showBytes, showSeconds } from "./words.js";
import { type Bytes, moduleName, splitArguments, type Work } from "./work.js";
import { showWritten } from "./written.js";

const PAUSE_BEFORE_COMPILING_MS = 800;
const CHECK_SECONDS = 30;
const MOST_CHECKED_OUTPUT = 1_000_000;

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
  readonly #current: () => Work;
  #task: { stop: AbortController; done: Promise<unknown> } | undefined;
  #typing: ReturnType<typeof setTimeout> | undefined;
  #isCompiling = false;
  #marks: Mark[] = [];
  /** The name under which the results on show know the source. */
  #ranName = "";

  constructor(editor: Editor, current: () => Work) {
    this.#editor = editor;
    this.#current = current;
    this.#output = new OutputPanel(editor.goTo.bind(editor));
    this.timeline = new Timeline(this.#goTo.bind(this));
  }

  /** Forgets the last program's run, since another is open. */
  async reset(): Promise<void> {
    clearTimeout(this.#typing);
    await this.#exclusively(() => {
      this.#clear("");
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
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => {
      if (this.#task || this.#compiler.isBusy) {
        this.edited();
        return;
      }
      const work = { ...this.#current() };
      this.#compiler.compile(work).then(
        ({ log }) => {
          if (!this.#task) this.#mark(work, compilerMarks(work.name, work.source, log));
        },
        // The next Run tries again, and says what is wrong.
        () => undefined,
      );
    }, PAUSE_BEFORE_COMPILING_MS);
  }

  async run(join?: Join): Promise<void> {
    const work = { ...this.#current() };
    await this.#exclusively(async (signal) => {
      const module = await this.#compile(work, signal);
      if (!module) return;
      // On a narrow screen it lies below the editor.
      byId("output").scrollIntoView({ block: "nearest" });
      if (join) {
        const { relay, nodes, ranks = work.ranks } = join;
        const [job, token] = [join.job || undefined, join.token || undefined];
        const options = { signal, relay, job, nodes, token };
        await this.#execute(module, { ...work, ranks, seed: null }, options);
      } else await this.#execute(module, work, { signal });
    });
  }

  async downloadModule(): Promise<void> {
    const work = { ...this.#current() };
    await this.#exclusively(async (signal) => {
      const module = await this.#compile(work, signal);
      if (!module) return;
      download(moduleName(work), module);
      setStatus(`Run it with: rmpi-wasm run -n ${work.ranks} ${moduleName(work)}`);
    });
  }

  /** Resolves to whether the open program solves the exercise. */
  async check(exercise: Exercise): Promise<boolean> {
    const work = { ...this.#current() };
    const passed = await this.#exclusively(async (signal) => {
      showVerdict("");
      const module = await this.#compile(work, signal);
      const fault = module
        ? await this.#firstFault(module, work, exercise, signal)
        : "it does not compile.";
      signal.throwIfAborted();
      if (fault) showVerdict("bad", `Not yet: ${fault}`);
      else
        showVerdict("good", `✓ Solved. It passed ${count(exercise.checks.length, "strict run")}.`);
      return !fault;
    });
    return passed ?? false;
  }

  async #firstFault(
    module: Bytes,
    work: Work,
    exercise: Exercise,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    for (const check of exercise.checks) {
      const printed: string[] = [];
      const onOutput: Options["onOutput"] = ({ rank, stream, text }) => {
        const before = printed[rank] ?? "";
        if (stream === "stdout" && before.length < MOST_CHECKED_OUTPUT)
          printed[rank] = before + text;
      };
      const checked = { ...work, ...inputOf(exercise, check), strict: true, trace: true };
      const timeout = check.seconds ?? CHECK_SECONDS;
      this.#clear(work.name);
      const result = await this.#execute(module, checked, { signal, timeout, onOutput });
      const fault = faultOf(exercise, check, result, printed);
      const given = check.args && ` with the arguments ${check.args}`;
      if (fault) return `in a strict run on ${count(check.ranks, "rank")}${given}, ${fault}`;
    }
    return undefined;
  }

  /** Ends the task before it, and then does this one. Resolves to nothing if it fails. */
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

  async #compile(work: Work, signal: AbortSignal): Promise<Bytes | undefined> {
    this.#clear(work.name);
    showPanel("output");
    setStatus("Compiling…");
    const stopped = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", reject);
    });
    this.#isCompiling = true;
    const { module, log } = await Promise.race([this.#compiler.compile(work), stopped]).finally(
      () => (this.#isCompiling = false),
    );
    this.#output.showLog(log);
    this.#mark(work, compilerMarks(work.name, work.source, log), !module);
    if (!module) setStatus("It does not compile", "bad");
    return module;
  }

  async #execute(module: Bytes, work: Work, options: Options): Promise<Result> {
    const ranks = count(work.ranks, "rank");
    let began = performance.now();
    setStatus(options.relay ? `Connecting to ${options.relay}…` : `Starting ${ranks}…`);
    const result = await run(module, {
      ...options,
      name: moduleName(work),
      ranks: work.ranks,
      args: splitArguments(work.args),
      stdin: work.stdin,
      files: new Map(work.files.map(({ name, bytes }) => [name, bytes])),
      sources: work.module ? {} : { [work.name]: work.source },
      check: work.strict,
      seed: work.seed ?? undefined,
      trace: work.trace,
      onStart: () => {
        began = performance.now();
        setStatus(options.relay ? `Running through ${options.relay}…` : `Running on ${ranks}…`);
      },
      onOutput: (output) => {
        this.#output.add(output);
        options.onOutput?.(output);
      },
      onNotice: (notice) => {
        this.#output.report(notice.text, "notice");
        if (notice.kind !== "warning") return;
        this.#mark(work, [...this.#marks, ...findingMarks(work.name, notice.detail, "warning")]);
      },
    });
    const { outcome, report, status } = result;
    const isFailure = status !== 0 && outcome.kind !== "cancelled";
    const finished = `✓ ${ranks} finished in ${showSeconds((performance.now() - began) / 1000)}`;
    if (status === 0) setStatus(finished, "good");
    else setStatus(ENDINGS[outcome.kind] ?? `Failed with status ${status}`, isFailure ? "bad" : "");
    this.#show(result);
    if (isFailure) {
      this.#output.report(report, "failure");
      this.#mark(work, [...outcomeMarks(work.name, outcome, report), ...this.#marks], true);
    }
    return result;
  }

  #clear(name: string): void {
    this.#ranName = name;
    this.#output.clear(name);
    this.#show(undefined);
  }

  #show(result: Result | undefined): void {
    const { outcome, trace, files = new Map<string, Bytes>() } = result ?? {};
    this.#output.draw();
    showWritten(files);
    this.timeline.show(trace);
    showMatrix(trace);
    showDeadlock(outcome?.kind === "deadlock" ? outcome.detail : undefined, this.#goTo.bind(this));
  }

  /** Marks lines, unless the text has changed since `work` was taken. */
  #mark(work: Work, marks: Mark[], reveals = false): void {
    if (work.source !== this.#current().source) return;
    this.#editor.mark((this.#marks = marks));
    const first = marks.find((mark) => mark.severity === "error");
    if (reveals && first) this.#editor.reveal(first.line);
  }

  #goTo(place: Frame): void {
    const line = lineIn(this.#ranName, place);
    if (line) this.#editor.goTo(line);
  }

  #showProgress(fraction: number | undefined): void {
    const bar = byId("progress", HTMLProgressElement);
    bar.hidden = fraction === undefined;
    bar.value = fraction ?? 0;
    if (!this.#isCompiling) return;
    setStatus(bar.hidden ? "Compiling…" : `Loading the compiler (${showBytes(CLANG_BYTES)})…`);
  }
}
