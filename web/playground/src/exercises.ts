// Exercises: shows their tasks, and checks a run against what they expect.

import { Marked } from "marked";
import type { Result } from "rmpi-wasm";

import { button, byId, make } from "./dom.js";
import { isPython, newProgram, type Program, withFiles } from "./program.js";
import type { Edition } from "./storage.js";

/** As `cli/src/exercises.rs` writes it. */
export interface Exercise {
  id: string;
  title: string;
  task: string;
  extension: string;
  starter: string;
  /** Further files that the student edits. */
  sources: Program["sources"];
  uses: string[];
  avoids: string[];
  files: Record<string, string>;
  checks: [Check, ...Check[]];
}

export interface Check {
  ranks: number;
  args: string;
  stdin: string;
  output: string;
  seed: number | null;
  seconds: number | null;
  /** By how much a number may differ: relatively, or absolutely if it is below 1. */
  tolerance: number | null;
  /** Makes it a simulated run in place of a strict one. */
  cluster: string | null;
  /** The least that is wanted on that cluster, against a run on one rank. */
  efficiency: number | null;
  /** The failures to inject, which the run must survive. */
  kill: string[];
}

export async function fetchExercises(): Promise<Exercise[]> {
  const response = await fetch("exercises.json");
  if (!response.ok) throw new Error(`The exercises cannot be loaded: status ${response.status}.`);
  return (await response.json()) as Exercise[];
}

/** By the headings that they are listed under. A site without Python lists none of its exercises. */
export function grouped(all: Exercise[]): Record<string, Exercise[]> {
  return {
    Exercises: all.filter((it) => !isPython(it.extension)),
    "Exercises in Python": PYTHON_FOLDER ? all.filter((it) => isPython(it.extension)) : [],
  };
}

/** The settings and input of one of an exercise's checks. */
export function inputOf(
  { files }: Exercise,
  { ranks, args, stdin, seed, cluster, kill }: Check,
): Pick<Program, "ranks" | "args" | "stdin" | "seed" | "cluster" | "survive" | "kill" | "files"> {
  const given = Object.entries(files).map(([name, text]) => ({
    name,
    bytes: new TextEncoder().encode(text),
  }));
  const failures = { survive: kill.length > 0, kill: kill.join(" ") };
  return { ranks, args, stdin, seed, cluster: cluster ?? "", ...failures, files: given };
}

export function starterOf(exercise: Exercise): Program {
  const { id, extension, starter, sources, checks } = exercise;
  const name = id.replace(/^\d+[-_ ]|\.py$/g, "") + extension;
  return newProgram({
    ...inputOf(exercise, checks[0]),
    name,
    source: starter,
    sources,
    exercise: id,
  });
}

/** What an exercise was like when a student last had it open. */
export function editionOf(exercise: Exercise): Edition {
  const { title, files, checks } = exercise;
  return { ...inputOf(exercise, checks[0]), title, files: Object.keys(files) };
}

/** Brings a student's input up to date. A setting that the teacher has left alone stays the student's. */
export function changesSince(
  then: Edition | undefined,
  exercise: Exercise,
  program: Program,
): Partial<Program> {
  const { files, ...settings } = inputOf(exercise, exercise.checks[0]);
  const keys = ["ranks", "args", "stdin", "seed", "cluster", "survive", "kill"] as const;
  const changed = keys.filter((key) => then && then[key] !== settings[key]);
  const own = program.files.filter(({ name }) => !then?.files.includes(name));
  return {
    ...Object.fromEntries(changed.map((key) => [key, settings[key]])),
    files: withFiles(own, files),
  };
}

/** The exercise that has taken the place of one whose folder was renamed or numbered anew. */
export function successorOf(
  id: string,
  title: string | undefined,
  all: Exercise[],
): Exercise | undefined {
  const unnumbered = (it: string): string => it.replace(/^\d+[-_ ]/, "");
  const alike = all.filter((it) => isPython(it.id) === isPython(id));
  return (
    alike.find((it) => unnumbered(it.id) === unnumbered(id)) ??
    alike.find((it) => it.title === title)
  );
}

/** HTML in a task is shown as text. The page's policy blocks scripts and other sites' pictures. */
const markdown = new Marked({
  tokenizer: { html: (): undefined => undefined, tag: (): undefined => undefined },
});

export function showTask(isShown: boolean): void {
  byId("task").hidden = !isShown;
  byId("fold").ariaExpanded = String(isShown);
}

export function showExercise(exercise: Exercise | undefined, isLast: boolean): void {
  byId("exercise").hidden = !exercise;
  byId("title").textContent = exercise?.title ?? "";
  byId("task").innerHTML = markdown.parse(exercise?.task ?? "", { async: false });
  showTask(true);
  byId("task").scrollTop = 0;
  button("next").hidden = isLast;
  showVerdict("");
}

export function showVerdict(className: "good" | "bad" | "", text = ""): void {
  const [headline, ...details] = text.split("\n");
  const shown = [make("b", {}, headline ?? ""), make("pre", {}, details.join("\n"))];
  byId("verdict").className = className;
  byId("verdict").replaceChildren(...(text ? shown : []));
}

function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trimEnd())
    .filter(Boolean);
}

const NUMBER = /([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)/;

function agrees(
  wanted: string | undefined,
  found: string | undefined,
  tolerance: number | null,
): boolean {
  if (tolerance === null || wanted === undefined || found === undefined) return wanted === found;
  const [expected, got] = [wanted.split(NUMBER), found.split(NUMBER)];
  const isNear = (a: number, b: number): boolean =>
    Math.abs(a - b) <= tolerance * Math.max(1, Math.abs(a));
  const isSame = (part: string, at: number): boolean =>
    part === got[at] || (at % 2 === 1 && isNear(Number(part), Number(got[at])));
  return expected.length === got.length && expected.every(isSame);
}

/**
 * What is wrong with a run, if anything. `printed` has each rank's standard output.
 * `cli/src/grade/judge.rs` must say the same.
 */
export function failureOf(
  exercise: Exercise,
  check: Check,
  result: Result,
  printed: string[],
): string | undefined {
  const { outcome } = result;
  if (outcome.kind === "deadlock") return "it deadlocks.";
  if (outcome.kind === "timedOut") return "it takes too long.";
  // The program must not lose ranks of its own accord.
  const isKilled = (rank: number): boolean => check.kill.some((it) => parseInt(it) === rank);
  const hasSurvived = outcome.kind === "survived" && outcome.detail.every(isKilled);
  if (outcome.kind !== "success" && !hasSurvived)
    return `it fails.\n${result.report.split("\n")[0] ?? ""}`;

  const [wanted, found] = [linesOf(check.output), linesOf(printed.join("\n"))];
  const at = [...wanted, undefined].findIndex(
    (line, index) => !agrees(line, found[index], check.tolerance),
  );
  if (at >= 0) {
    const [expected, got] = [wanted, found].map((lines) => lines[at]?.slice(0, 200) ?? "(no more)");
    return `the output differs.\nexpected: ${expected ?? ""}\n printed: ${got ?? ""}`;
  }

  // mpi4py receives an object by a matched probe, and calls the functions for large counts.
  const named = (call: string): string =>
    (isPython(exercise.extension) ? call.replace("MPI_Mrecv", "MPI_Recv") : call).replace(
      /_c$/,
      "",
    );
  const called = new Set(result.trace?.sites.map((site) => named(site.call)));
  const missing = exercise.uses.find((names) => !names.split("|").some((it) => called.has(it)));
  if (missing) return `the output is right, but it must call ${missing.replaceAll("|", " or ")}.`;
  const barred = exercise.avoids.flatMap((it) => it.split("|")).find((name) => called.has(name));
  return barred && `the output is right, but it must do without ${barred}.`;
}

/** The same for a right run's time on some ranks. `alone` is that on one, unless it has failed there. */
export function inefficiencyOf(
  wanted: number,
  ranks: number,
  seconds: number,
  alone: number | undefined,
): string | undefined {
  if (alone === undefined)
    return "the output is right, but on 1 rank it fails, so it has no speed-up.";
  const efficiency = alone / (ranks * seconds);
  if (efficiency >= wanted) return undefined;
  const [found, least] = [Math.floor(100 * efficiency), Math.round(100 * wanted)];
  return `the output is right, but its efficiency is ${found}%, and must be ${least}%.`;
}
