// The page's side of the compiler, which is loaded when it is first needed.

import type { Compiled, FromCompiler, Sources } from "../workers/messages.js";
import { HEADER_NAME, isPython, type Program, textsOf } from "./program.js";
import { lackingFeature } from "./requirements.js";

export type { Compiled };

/** A larger job may need the memories that the compiler holds, of the few that a tab has. */
const MOST_RANKS_BESIDE = 100;

function sourcesOf(program: Program): Sources {
  const headers = program.files.filter((file) => HEADER_NAME.test(file.name));
  const given = headers.map((it) => [it.name, new TextDecoder().decode(it.bytes)] as const);
  const own = textsOf(program);
  const names = [...own.keys()].filter((name) => !HEADER_NAME.test(name) && !isPython(name));
  return { names, texts: Object.fromEntries([...given, ...own]), strict: program.strict };
}

export class Compiler {
  isLoaded = false;
  readonly #onProgress: (fraction: number | undefined) => void;
  #worker: Worker | undefined;
  /** The worker answers in order. */
  readonly #waiting: { resolve: (it: Compiled) => void; reject: (error: Error) => void }[] = [];
  #last: { key: string; compiled: Promise<Compiled> } | undefined;

  /** `onProgress` gets `undefined` once the compiler has loaded. */
  constructor(onProgress: (fraction: number | undefined) => void) {
    this.#onProgress = onProgress;
  }

  get isBusy(): boolean {
    return this.#waiting.length > 0;
  }

  compile(program: Program): Promise<Compiled> {
    const lack = lackingFeature();
    if (lack) return Promise.reject(new Error(lack));
    if (program.module) return Promise.resolve({ module: program.module, log: "" });
    if (isPython(program.name)) {
      return Promise.resolve({ module: new TextEncoder().encode(program.source), log: "" });
    }
    const sources = sourcesOf(program);
    const key = JSON.stringify(sources);
    if (this.#last?.key === key) return this.#last.compiled;
    const compiled = new Promise<Compiled>((resolve, reject) => {
      (this.#worker ??= this.#start()).postMessage(sources);
      this.#waiting.push({ resolve, reject });
    });
    this.#last = { key, compiled };
    return compiled;
  }

  /** Aborts a compilation, which may be endless. A download of the compiler continues. */
  interrupt(): void {
    if (this.isLoaded && this.isBusy) this.#discard("The compiler was stopped.");
  }

  /** Chromium takes up to 30 s to collect the memories of clang's runs, unless their worker ends. */
  makeRoomFor(ranks: number): void {
    if (ranks > MOST_RANKS_BESIDE && !this.isBusy) this.#endWorker();
  }

  #start(): Worker {
    const worker = new Worker(new URL("compiler.js", import.meta.url), { type: "module" });
    const giveUp = (why: string): void => {
      this.#discard(`The compiler could not be loaded (${why}). Check the network, and try again.`);
    };
    worker.onerror = giveUp.bind(null, "its worker failed");
    worker.onmessage = ({ data }: MessageEvent<FromCompiler>): void => {
      if (data.type === "loading") this.#onProgress(data.fraction);
      else if (data.type === "compiled") this.#waiting.shift()?.resolve(data.compiled);
      else if (data.type === "broken") giveUp(data.message);
      else {
        this.isLoaded = true;
        this.#onProgress(undefined);
      }
    };
    this.#onProgress(0);
    return worker;
  }

  #endWorker(): void {
    if (this.#worker) this.#worker.onmessage = null;
    this.#worker?.terminate();
    this.#worker = undefined;
    this.isLoaded = false;
  }

  #discard(why: string): void {
    this.#endWorker();
    this.#last = undefined;
    this.#onProgress(undefined);
    for (const { reject } of this.#waiting.splice(0)) reject(new Error(why));
  }
}
