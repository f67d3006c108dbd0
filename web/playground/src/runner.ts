// Compiles, runs and checks, one thing at a time, and shows what came of it.

import { type Frame, type Options, type Result, run } from "rmpi-wasm";

import { Compiler } from "./compiler.js";
import { showDeadlock } from "./deadlock.js";
import {
  fromCompiler,
  fromFinding,
  lineIn,
  type LineDiagnostic,
  fromOutcome,
} from "./diagnostics.js";
import { button, byId, download, messageOf, showPanel } from "./dom.js";
import type { Editor } from "./editor.js";
import { type Exercise, failureOf, inputOf, showVerdict } from "./exercises.js";
import { count, showBytes, showSeconds } from "./format.js";
import type { Join } from "./links.js";
import { showMatrix } from "./matrix.js";
import { OutputPanel } from "./output.js";
import { type Bytes, isPython, moduleName, splitArguments, type Program } from "./program.js";
import { pythonOptions } from "./python.js";
import { Timeline } from "./timeline/view.js";
import { showWritten } from "./written.js";

const PAUSE_BEFORE_COMPILING_MS = 800;
const CHECK_SECONDS = 30;
const MAX_CHECKED_OUTPUT = 1_000_000;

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
  /** The source file's name in the run whose results are shown. */
  #ranName = "";

  constructor(editor: Editor, current: () => Program) {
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
      const program = { ...this.#current() };
      this.#compiler.compile(program).then(
        ({ log }) => {
          if (!this.#task) this.#mark(program, fromCompiler(program.name, program.source, log));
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
        await this.#execute(module, { ...program, ranks, seed: null }, options);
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

  /** Resolves to whether the open program solves the exercise. */
  async check(exercise: Exercise): Promise<boolean> {
    const program = { ...this.#current(), strict: true };
    const passed = await this.#exclusively(async (signal) => {
      showVerdict("");
      const module = await this.#compile(program, signal);
      const fault = module
        ? await this.#firstFailure(module, program, exercise, signal)
        : "it does not compile.";
      signal.throwIfAborted();
      if (fault) showVerdict("bad", `Not yet: ${fault}`);
      else
        showVerdict("good", `✓ Solved. It passed ${count(exercise.checks.length, "strict run")}.`);
      return !fault;
    });
    return passed ?? false;
  }

  async #firstFailure(
    module: Bytes,
    program: Program,
    exercise: Exercise,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    for (const check of exercise.checks) {
      const printed: string[] = [];
      const onOutput: Options["onOutput"] = ({ rank, stream, text }) => {
        const before = printed[rank] ?? "";
        if (stream === "stdout" && before.length < MAX_CHECKED_OUTPUT)
          printed[rank] = before + text;
      };
      const checked = { ...program, ...inputOf(exercise, check), trace: true };
      const timeout = check.seconds ?? CHECK_SECONDS;
      this.#clear(program.name);
      const result = await this.#execute(module, checked, { signal, timeout, onOutput });
      const fault = failureOf(exercise, check, result, printed);
      const given = check.args && ` with the arguments ${check.args}`;
      if (fault) return `in a strict run on ${count(check.ranks, "rank")}${given}, ${fault}`;
    }
    return undefined;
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
    this.#clear(program.name);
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
    this.#mark(program, fromCompiler(program.name, program.source, log), !module);
    if (!module) setStatus("It does not compile", "bad");
    return module;
  }

  async #execute(module: Bytes, program: Program, options: Options): Promise<Result> {
    const ranks = count(program.ranks, "rank");
    let began = performance.now();
    setStatus(
      options.relay
        ? `Connecting to ${options.relay}…`
        : `Starting ${ranks}${isPython(program.name) ? " of Python" : ""}…`,
    );
    const result = await run(module, {
      ...options,
      name: moduleName(program),
      ranks: program.ranks,
      args: splitArguments(program.args),
      stdin: program.stdin,
      files: new Map(program.files.map(({ name, bytes }) => [name, bytes])),
      sources: program.module ? {} : { [program.name]: program.source },
      ...pythonOptions(program),
      check: program.strict,
      seed: program.seed ?? undefined,
      trace: program.trace,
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
        this.#mark(program, [
          ...this.#diagnostics,
          ...fromFinding(program.name, notice.detail, "warning"),
        ]);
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
      this.#mark(
        program,
        [...fromOutcome(program.name, outcome, report), ...this.#diagnostics],
        true,
      );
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

  /** Marks lines, unless the text has changed since `program` was taken. */
  #mark(program: Program, diagnostics: LineDiagnostic[], reveals = false): void {
    if (program.source !== this.#current().source) return;
    this.#editor.mark((this.#diagnostics = diagnostics));
    const first = diagnostics.find((it) => it.severity === "error");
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
