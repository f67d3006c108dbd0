// Builds the programs, and times them under each runner in turn.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";

/** @typedef {import("./cases.mjs").Case} Case */
/** @typedef {import("./runners.mjs").Runner} Runner */
/** @typedef {import("./targets.mjs").Figure} Figure */

export const ROUNDS = 5;
/** A peer that is slower than another in every case of a launch, and in some by this factor, is run only once. */
const FAR_BEHIND = 4;
/** A peer is stopped after so many seconds of a case that runs alone, which the others end in one or two. */
export const PEER_TIMEOUT = 10;
const BUILT = "target/bench";

/** Throws if the command fails, as a benchmark does when it gets wrong data.
 * @type {(runner: Runner, command: string[], seconds?: number) => string} */
function execute(runner, [file, ...args], seconds = 300) {
  const env = { ...process.env, ...runner.env };
  return execFileSync(file, args, {
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
    timeout: 1000 * seconds,
  });
}

/** @type {Set<string>} */
const built = new Set();

/** The arguments that name the program to the runner.
 * @type {(program: string, runner: Runner) => string[]} */
function build(program, runner) {
  if (!runner.builds) return [];
  const { compile, suffix, source = program, ending = "c" } = runner.builds;
  const file = `${BUILT}/${source}${suffix}`;
  mkdirSync(BUILT, { recursive: true });
  if (!built.has(file))
    execute(runner, [
      ...compile,
      `bench/${source}.${ending}`,
      "-o",
      file,
      "-lm",
    ]);
  built.add(file);
  return [file];
}

/** One launch, and a figure for each of its cases.
 * @type {(tests: Case[], runner: Runner) => Figure[]} */
function runOnce(tests, runner) {
  const [{ name, program, ranks, alone, wall, watched }] = tests;
  const usage = `${BUILT}/usage`;
  const watcher = watched
    ? ["time", "--format=%M %U %S", `--output=${usage}`]
    : [];
  const command = [
    ...watcher,
    ...runner.launch(ranks),
    ...build(program, runner),
    ...tests.flatMap((test) => test.args.map(String)),
  ];
  const began = performance.now();
  const mayBeStopped = alone && runner.isPeer;
  let lines;
  try {
    lines = execute(runner, command, mayBeStopped ? PEER_TIMEOUT : undefined)
      .trimEnd()
      .split("\n");
  } catch (error) {
    if (
      !mayBeStopped ||
      /** @type {NodeJS.ErrnoException} */ (error).code !== "ETIMEDOUT"
    )
      throw error;
    // The least that it would have taken, but for its launch.
    return [{ seconds: PEER_TIMEOUT, bytes: NaN, cores: NaN }];
  }
  const elapsed = (performance.now() - began) / 1000;
  if (
    lines.length !== tests.length ||
    !lines.every((line) => line.endsWith("ok"))
  ) {
    throw new Error(
      `${name} under ${runner.name} printed: ${lines.join("\n")}`,
    );
  }
  const [kibibytes, user, system] = watched
    ? readFileSync(usage, "utf8").split(" ").map(Number)
    : [];
  return lines.map((line) => ({
    seconds: wall ? elapsed : parseFloat(line),
    bytes: kibibytes * 1024,
    cores: (user + system) / elapsed,
  }));
}

/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Cuts cases into those that share a launch.
 * @type {(tests: Case[]) => Case[][]} */
export function launches(tests) {
  /** @type {Map<string, Case[]>} */
  const groups = new Map();
  for (const test of tests) {
    const key =
      test.alone || test.wall || test.watched
        ? test.name
        : `${test.program} ${test.ranks}`;
    groups.set(key, [...(groups.get(key) ?? []), test]);
  }
  return [...groups.values()];
}

/** The medians of cases that share a launch.
 * @type {(tests: Case[], runners: Runner[]) => (test: Case, runner: Runner) => Figure} */
export function measure(tests, runners) {
  const runs = new Map(
    tests.map((test) => [
      test,
      new Map(runners.map((runner) => [runner, /** @type {Figure[]} */ ([])])),
    ]),
  );
  /** @type {(test: Case, runner: Runner) => Figure[]} */
  const runsOf = (test, runner) => runs.get(test)?.get(runner) ?? [];
  /** @type {(runner: Runner, other: Runner) => boolean} */
  const isFarBehind = (runner, other) => {
    const factors = tests.map(
      (test) =>
        runsOf(test, runner)[0]?.seconds / runsOf(test, other)[0]?.seconds,
    );
    return Math.min(...factors) > 1 && Math.max(...factors) > FAR_BEHIND;
  };
  /** @type {(runner: Runner) => boolean} */
  const isOutclassed = (runner) =>
    runners.some((other) => other.isPeer && isFarBehind(runner, other));

  // Where the launch counts, one more round comes first, to warm the caches.
  for (
    let round = tests[0].wall ? -1 : 0;
    round < (tests[0].rounds ?? ROUNDS);
    round++
  ) {
    for (const runner of runners) {
      const taken = tests.filter((test) => test.runners.includes(runner.name));
      if (taken.length === 0 || (runner.isPeer && isOutclassed(runner)))
        continue;
      const figures = runOnce(taken, runner);
      if (round >= 0)
        taken.forEach((test, index) =>
          runsOf(test, runner).push(figures[index]),
        );
    }
  }
  return (test, runner) => {
    const middle = (/** @type {keyof Figure} */ key) =>
      median(runsOf(test, runner).map((run) => run[key])) ?? NaN;
    return {
      seconds: middle("seconds"),
      bytes: middle("bytes"),
      cores: middle("cores"),
    };
  };
}
