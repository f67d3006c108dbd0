// The messages between the page and the compiler's worker.

export interface Sources {
  /** The files to compile. The extension of each decides between C and C++. */
  names: string[];
  /** They and the headers beside them, by name. */
  texts: Record<string, string>;
  /** Whether to compile with the address and the undefined-behaviour sanitizers. */
  strict: boolean;
}

export interface Compiled {
  /** Missing after an error. */
  module: Uint8Array<ArrayBuffer> | undefined;
  /** What the compiler printed. */
  log: string;
}

export type FromCompiler =
  | { type: "loading"; fraction: number }
  | { type: "loaded" }
  | { type: "compiled"; compiled: Compiled }
  | { type: "broken"; message: string };
