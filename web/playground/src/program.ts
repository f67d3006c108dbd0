// A program with its settings and input: what is edited, saved and shared.

import * as v from "valibot";

export const SOURCE_NAME = /\.(c|cc|cpp|cxx|py)$/i;
export const HEADER_NAME = /\.(h|hh|hpp)$/;

/** What a project's further files may be called. */
export const PROJECT_FILE_NAME = /\.(c|cc|cpp|cxx|py|h|hh|hpp)$/i;
export const MAX_SOURCES = 100;

export const whole = (least: number, most: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.integer(), v.minValue(least), v.maxValue(most));

const Source = v.object({
  name: v.pipe(v.string(), v.transform(projectFileName)),
  text: v.pipe(v.string(), v.transform(cleanText)),
});

/** The fields that links and saved work have in common. `docs/playground.md` lists them. */
export const FIELDS = {
  name: v.optional(v.pipe(v.string(), v.transform(fileName)), "main.c"),
  source: v.optional(v.pipe(v.string(), v.transform(cleanText)), ""),
  /** The further sources and headers of a project. */
  sources: v.optional(v.pipe(v.array(Source), v.maxLength(MAX_SOURCES)), []),
  ranks: v.optional(whole(1, 120), 4),
  args: v.optional(v.string(), ""),
  stdin: v.optional(v.string(), ""),
  strict: v.optional(v.boolean(), false),
  seed: v.optional(v.nullable(whole(0, 2 ** 32 - 1)), null),
  /** The cluster that runs are simulated on, or nothing for real ones. */
  cluster: v.optional(v.string(), ""),
  survive: v.optional(v.boolean(), false),
  /** The failures to inject, each as `RANK@CALL`, with spaces in between. */
  kill: v.optional(v.string(), ""),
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
  return plainName(wanted, /\.(c|cc|cpp|cxx|py|wasm)$/i);
}

export function projectFileName(wanted: string): string {
  return plainName(wanted, PROJECT_FILE_NAME);
}

function plainName(wanted: string, ending: RegExp): string {
  const plain = wanted.normalize().trim().slice(-100);
  const name = plain.replace(/^[-. ]|[^\p{L}\p{M}\p{N} ._+()-]/gu, "_") || "main";
  return ending.test(name) ? name.replace(ending, (it) => it.toLowerCase()) : `${name}.c`;
}

/** The text of each of a program's sources by its name, the main one first. */
export function textsOf({ name, source, sources }: Program): Map<string, string> {
  const others = sources.filter((it) => it.name !== name);
  return new Map([[name, source], ...others.map((it) => [it.name, it.text] as const)]);
}

/** The opposite of {@link textsOf}. */
export function withTexts(texts: Iterable<readonly [string, string]>): Partial<Program> {
  const [main, ...sources] = Array.from(texts, ([name, text]) => ({ name, text }));
  return { name: main?.name, source: main?.text, sources };
}

export function hasSameTexts(one: Program, other: Program): boolean {
  return JSON.stringify([...textsOf(one)]) === JSON.stringify([...textsOf(other)]);
}

/** Files that take the place of any with their names. */
export function withFiles(old: Program["files"], added: Program["files"]): Program["files"] {
  return [...old.filter(({ name }) => added.every((it) => it.name !== name)), ...added];
}

export function isPython(name: string): boolean {
  return name.endsWith(".py");
}

/** A Python script runs as it is. */
export function moduleName({ name }: Program): string {
  return isPython(name) ? name : name.replace(/\.\w+$/, ".wasm");
}

export function killsOf({ kill }: Program): string[] {
  return kill.match(/[^\s,]+/g) ?? [];
}

/** Splits at spaces, except inside single or double quotes. */
export function splitArguments(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
