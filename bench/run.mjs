// Usage: node bench/run.mjs [PART_OF_A_NAME...]
// Runs each case with each MPI in turn, and prints the medians, the ratios and the targets.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { fileURLToPath } from "node:url";

import { cases, targets } from "./cases.mjs";
import { lineUps } from "./runners.mjs";

/** @typedef {import("./cases.mjs").Case} Case */
/** @typedef {import("./runners.mjs").Runner} Runner */
/** @typedef {{seconds: number, bytes: number}} Figure */

const ROUNDS = 5;
const BUILT = "target/bench";
/** @type {Figure} */
const NOT_RUN = { seconds: NaN, bytes: NaN };

/** Throws if the command fails, as a benchmark does when it gets wrong data.
 * @type {(runner: Runner, command: string[]) => string} */
function execute(runner, [file, ...args]) {
  const env = { ...process.env, ...runner.env };
  return execFileSync(file, args, { env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], timeout: 300_000 });
}

/** @type {(program: string, runner: Runner) => void} */
function build(program, runner) {
  if (!runner.builds) return;
  execute(runner, [...runner.builds.compile, `bench/${program}.c`, "-o", `${BUILT}/${program}${runner.builds.suffix}`]);
}

/** @type {(test: Case, runner: Runner) => Figure} */
function runOnce(test, runner) {
  const peak = `${BUILT}/peak`;
  const watcher = test.memory ? ["time", "--format=%M", `--output=${peak}`] : [];
  const program = runner.builds ? [`${BUILT}/${test.program}${runner.builds.suffix}`] : [];
  const began = performance.now();
  const printed = execute(runner, [...watcher, ...runner.launch(test.ranks), ...program, ...test.args.map(String)]);
  const seconds = test.clock === "wall" ? (performance.now() - began) / 1000 : parseFloat(printed);
  if (!printed.endsWith("ok\n")) throw new Error(`${test.name} under ${runner.name} printed: ${printed}`);
  return { seconds, bytes: test.memory ? Number(readFileSync(peak, "utf8")) * 1024 : NaN };
}

/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** @type {(test: Case, runners: Runner[]) => Map<string, Figure>} */
function measure(test, runners) {
  const taking = runners.filter((runner) => test.only?.includes(runner.name) ?? true);
  // The first round only warms the caches.
  const rounds = Array.from({ length: (test.rounds ?? ROUNDS) + 1 }, () => taking.map((runner) => runOnce(test, runner))).slice(1);
  return new Map(
    taking.map((runner, index) => {
      const runs = rounds.map((round) => round[index]);
      return [runner.name, { seconds: median(runs.map((run) => run.seconds)), bytes: median(runs.map((run) => run.bytes)) }];
    }),
  );
}

/** @type {(value: number, unit: string) => string} */
const show = (value, unit) => (Number.isNaN(value) ? "-" : `${Number(value.toPrecision(3))}${unit}`);

/** @type {(seconds: number) => string} */
const showTime = (seconds) => (seconds < 1e-3 ? show(seconds * 1e6, " µs") : show(seconds * 1e3, " ms"));

/** @type {(name: string, cells: string[]) => void} */
const printRow = (name, cells) => console.log(name.padEnd(20) + cells.map((cell) => cell.padStart(12)).join(""));

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const parts = process.argv.slice(2);
const chosen = cases.filter((test) => parts.length === 0 || parts.some((part) => test.name.includes(part)));
if (chosen.length === 0) throw new Error(`no such case; there are: ${cases.map((test) => test.name).join(", ")}`);

mkdirSync(BUILT, { recursive: true });
console.log(`${cpus()[0]?.model}, ${availableParallelism()} cores; medians of up to ${ROUNDS} alternating runs`);
console.log("Each ratio is the time to its left over rmpi-wasm's.");

/** @type {Map<string, Map<string, Figure>>} */
const figures = new Map();
/** @type {(name: string, runner: string) => Figure} */
const figure = (name, runner) => figures.get(name)?.get(runner) ?? NOT_RUN;
for (const [lineUp, runners] of Object.entries(lineUps)) {
  const tests = chosen.filter((test) => (test.lineUp ?? "oneNode") === lineUp);
  if (tests.length === 0) continue;
  for (const program of new Set(tests.map((test) => test.program))) {
    for (const runner of runners) build(program, runner);
  }
  const [ours, ...others] = runners;
  console.log();
  printRow("case", ["ranks", ours.name, ...others.flatMap((runner) => [runner.name, "ratio"])]);
  for (const test of tests) {
    figures.set(test.name, measure(test, runners));
    const [base, ...times] = runners.map((runner) => figure(test.name, runner.name).seconds);
    printRow(test.name, [`${test.ranks}`, showTime(base), ...times.flatMap((time) => [showTime(time), show(time / base, "×")])]);
  }
}

console.log();
for (const target of targets) {
  const value = target.value(figure);
  if (!Number.isNaN(value)) console.log(`${target.holds(value) ? "met   " : "MISSED"}  ${target.claim} (${show(value, "")})`);
}
