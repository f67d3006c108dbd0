// Usage: node bench/run.mjs [PART_OF_A_NAME...]
// Runs each case with each MPI in turn, and prints the medians, the ratios with a chart, and the targets.
// A run of all operations also draws them in target/bench/operations.svg.

import { writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { fileURLToPath } from "node:url";

import { cases, operationCases } from "./cases.mjs";
import { chart } from "./chart.mjs";
import { launches, measure, PEER_TIMEOUT, ROUNDS } from "./measure.mjs";
import { runnerSets } from "./runners.mjs";
import { speed as speedOf, targets } from "./targets.mjs";

/** @typedef {import("./targets.mjs").Figure} Figure */

/** The chart's characters for a factor of two, and for all that it shows of a loss. */
const OCTAVE = 4;
const LOSS = 2 * OCTAVE;

/** @type {(value: number, unit: string) => string} */
const show = (value, unit) =>
  Number.isFinite(value) ? `${Number(value.toPrecision(3))}${unit}` : "-";

/** @type {(seconds: number) => string} */
const showTime = (seconds) =>
  seconds === PEER_TIMEOUT
    ? "stopped"
    : seconds < 1e-3
      ? show(seconds * 1e6, " µs")
      : show(seconds * 1e3, " ms");

/** A bar to the left for a loss, and to the right for a win.
 * @type {(speed: number) => string} */
function bar(speed) {
  if (!Number.isFinite(speed)) return "";
  const length = Math.round(OCTAVE * Math.log2(speed));
  return `${"░".repeat(Math.min(LOSS, Math.max(0, -length))).padStart(LOSS)}│${"█".repeat(Math.max(0, length))}`;
}

/** @type {(name: string, cells: string[], drawn?: string) => void} */
const printRow = (name, cells, drawn = "") =>
  console.log(
    `${name.padEnd(32)}${cells.map((cell) => cell.padStart(11)).join("")} ${drawn}`.trimEnd(),
  );

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const parts = process.argv.slice(2);
const chosen = cases.filter(
  (test) =>
    parts.length === 0 || parts.some((part) => test.name.includes(part)),
);
if (chosen.length === 0)
  throw new Error(
    `no such case; there are: ${cases.map((test) => test.name).join(", ")}`,
  );

console.log(
  `${cpus()[0]?.model}, ${availableParallelism()} cores; medians of up to ${ROUNDS} alternating runs`,
);
console.log(
  `"speed" is rmpi-wasm's over the faster peer's. In the chart, ${OCTAVE} characters are a factor of two.`,
);

/** @type {Map<string, Figure>} */
const figures = new Map();
/** @type {(name: string, runner: string) => Figure} */
const figure = (name, runner) =>
  figures.get(`${name} ${runner}`) ?? { seconds: NaN, bytes: NaN, cores: NaN };
for (const [runnerSet, runners] of Object.entries(runnerSets)) {
  const tests = chosen.filter(
    (test) => (test.runnerSet ?? "oneNode") === runnerSet,
  );
  if (tests.length === 0) continue;
  console.log();
  printRow("case @ranks", [...runners.map((runner) => runner.name), "speed"]);
  for (const launch of launches(tests)) {
    const medians = measure(launch, runners);
    for (const test of launch) {
      runners.forEach((runner) =>
        figures.set(`${test.name} ${runner.name}`, medians(test, runner)),
      );
      const times = runners.map((runner) => medians(test, runner).seconds);
      const speed =
        Math.min(
          ...times.filter(
            (time, index) => runners[index].isPeer && !Number.isNaN(time),
          ),
        ) / times[0];
      printRow(
        test.name,
        [...times.map(showTime), show(speed, "×")],
        bar(speed),
      );
    }
  }
}

console.log();
for (const target of targets) {
  const value = target.value(figure);
  if (!Number.isNaN(value))
    console.log(
      `${target.holds(value) ? "met   " : "MISSED"}  ${target.claim} (${Number(value.toPrecision(3))})`,
    );
}

const CHARTED_RANKS = [2, 8];
const rows = operationCases(2)
  .map(({ name }) => name.replace(/ @2$/, ""))
  .map((label) => ({
    label,
    speeds: CHARTED_RANKS.map((ranks) => speedOf(`${label} @${ranks}`)(figure)),
  }));
if (rows.every((row) => row.speeds.every(Number.isFinite))) {
  const titles = CHARTED_RANKS.map(
    (ranks) => `${ranks} ranks: speed over the faster peer's`,
  );
  writeFileSync("target/bench/operations.svg", chart(titles, rows));
}
