// A program with its settings and input: what is edited, saved and shared.

import * as v from "valibot";

export const SOURCE_NAME = /\.(c|cc|cpp|cxx|py)$/i;
export const HEADER_NAME = /\.(h|hh|hpp)$/;

export const whole = (least: number, most: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.integer(), v.minValue(least), v.maxValue(most));

/** The fields that links and saved work have in common. `docs/playground.md` lists them. */
export const FIELDS = {
  name: v.optional(v.pipe(v.string(), v.transform(fileName)), "main.c"),
  source: v.optional(v.pipe(v.string(), v.transform(cleanText)), ""),
  ranks: v.optional(whole(1, 60), 4),
  args: v.optional(v.string(), ""),
  stdin: v.optional(v.string(), ""),
  strict: v.optional(v.boolean(), false),
  seed: v.optional(v.nullable(whole(0, 2 ** 32 - 1)), null),
  trace: v.optional(v.boolean(), true),
  exercise: v.optional(v.nullable(v.string()), null),
};
const Fields = v.object(FIELDS);

export type Bytes = Uint8Array<ArrayBuffer>;

/** The large parts, which are replaced and never changed in place. */
export interface Attached {
  files: { name: string; bytes: Bytes }[];
  /** A module that runs in place of the source. */
  module: Bytes | null;
}

export type Program = v.InferOutput<typeof Fields> & Attached;

export function newProgram(given: Partial<Program>): Program {
  return { ...v.parse(Fields, given), files: given.files ?? [], module: given.module ?? null };
}

export function cleanText(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

/** A name that the compiler takes for a source file, and not for an option or a path. */
export function fileName(wanted: string): string {
  const plain = wanted.normalize().trim().slice(-100);
  const name = plain.replace(/^[-. ]|[^\p{L}\p{M}\p{N} ._+()-]/gu, "_") || "main";
  const ending = /\.(c|cc|cpp|cxx|py|wasm)$/i;
  return ending.test(name) ? name.replace(ending, (it) => it.toLowerCase()) : `${name}.c`;
}

export function isPython(name: string): boolean {
  return name.endsWith(".py");
}

/** A Python script runs as it is. */
export function moduleName({ name }: Program): string {
  return isPython(name) ? name : name.replace(/\.\w+$/, ".wasm");
}

/** Splits at spaces, except inside single or double quotes. */
export function splitArguments(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
