// Measures `run --simulate`: its predictions beside SMPI's and beside real runs, and its speed.

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { APPLICATIONS } from "./cases.mjs";

const ROUNDS = 5;
const rmpiWasm = "target/release/rmpi-wasm";
const KERNELS =
  "triad matrix gather gravity mandelbrot integral primes qsort partition".split(
    " ",
  );

/** A network with no computing. The platform's file and these settings make SMPI's model the same. */
const NETWORK = "latency=50us,bandwidth=1GB/s,cores=1,speed=unlimited";
const SMPI = [
  ..."smpirun -platform bench/smpi-platform.xml --log=root.thres:error".split(
    " ",
  ),
  ...Object.entries({
    "network/model": "CM02",
    "network/crosstraffic": 0,
    "network/TCP-gamma": 0,
    "smpi/simulate-computation": "no",
    "smpi/async-small-thresh": 16385,
    "smpi/send-is-detached-thresh": 16385,
    "smpi/allreduce": "rdb",
    "smpi/barrier": "ompi_bruck",
  }).map(([key, value]) => `--cfg=${key}:${value}`),
];

/** @typedef {[program: string, ranks: number, ...args: (string | number)[]]} Job */
/** @typedef {{printed: number[], seconds: number}} Ran The first number of each line, and the whole time. */

/** @type {(command: (string | number)[]) => Ran} */
function execute(command) {
  const [[file, ...args], began] = [command.map(String), performance.now()];
  const text = execFileSync(file, args, {
    env: { ...process.env, RMPI_WASM_CACHE: "target/bench/cache" },
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
  });
  const lines = text.split("\n").filter(Boolean);
  if (!lines.every((line) => line.endsWith("ok")))
    throw new Error(`${command.join(" ")} printed: ${text}`);
  const seconds = (performance.now() - began) / 1000;
  return { printed: lines.map(parseFloat), seconds };
}

/** @type {(job: Job, cluster?: string) => Ran} */
const ours = ([program, ranks, ...args], cluster) =>
  execute([
    ...[rmpiWasm, "run", "-n", ranks],
    ...(cluster ? ["--simulate", cluster] : []),
    ...[`target/bench/${program}.wasm`, ...args],
  ]);

/** @type {(job: Job) => Ran} */
const smpi = ([program, ranks, ...args]) =>
  execute([
    ...SMPI,
    // The algorithms that we choose for the two cases of `transpose`.
    `--cfg=smpi/alltoall:${ranks > 64 ? "bruck" : "basic_linear"}`,
    ...["-np", ranks, `target/bench/${program}.smpi`, ...args],
  ]);

/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The median of each number, over several runs.
 * @type {(run: () => number[]) => number[]} */
function medians(run) {
  const runs = Array.from({ length: ROUNDS }, run);
  return runs[0].map((_, index) => median(runs.map((it) => it[index])));
}

/** @type {(value: number) => number} */
const rounded = (value) => Number(value.toPrecision(3));

/** @type {(holds: boolean, claim: string, value: number) => void} */
const judge = (holds, claim, value) =>
  console.log(`${holds ? "met   " : "MISSED"}  ${claim} (${rounded(value)})`);

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
mkdirSync("target/bench", { recursive: true });
/** @type {(compiler: string[], suffix: string, programs: string) => void} */
const build = (compiler, suffix, programs) =>
  programs.split(" ").forEach((it) => {
    const output = `target/bench/${it}${suffix}`;
    execute([...compiler, "-O3", `bench/${it}.c`, "-o", output, "-lm"]);
  });
build([rmpiWasm, "cc"], ".wasm", "stencil cg sort transpose kernels messages");
build(["smpicc"], ".smpi", "stencil cg transpose");

console.log("\nSimulation");
/** @type {Job[]} */
const predicted = [
  ["stencil", 64, 1024, 100],
  ["cg", 64, 256, 1],
  ["transpose", 64, 8192, 5],
];
for (const job of predicted) {
  const ratio = ours(job, NETWORK).printed[0] / smpi(job).printed[0];
  const claim = `${job[0]} on 64 ranks, prediction over SMPI's: within 10%`;
  judge(Math.abs(ratio - 1) <= 0.1, claim, ratio);
}

// The applications use both cores at once, so the kernels do too.
/** @type {Job} */
const kernels = ["kernels", 2, ...KERNELS];
const real = medians(() => ours(kernels).printed);
const hertz = ours(kernels, "speed=1GHz,cores=2").printed.map(
  (seconds, index) => (1e9 * seconds) / real[index],
);
const speed = Math.exp(
  hertz.reduce((sum, it) => sum + Math.log(it), 0) / hertz.length,
);
const LONG = 1 << 20;
const [short, long] = medians(
  () => ours(["messages", 2, "ping-pong", 8, "ping-pong", LONG]).printed,
);
const machine = `cores=2,speed=${rounded(speed / 1e9)}GHz,local-latency=${Math.round(5e8 * short)}ns,local-bandwidth=${rounded((2 * LONG) / (long - short) / 1e9)}GB/s`;
console.log(`        this machine: ${machine}`);
console.log(
  `        kernels, predicted over real: ${KERNELS.map((it, index) => `${it} ${rounded(hertz[index] / speed)}`).join(", ")}`,
);
for (const [program, sizes] of Object.entries(APPLICATIONS)) {
  /** @type {Job} */
  const job = [program, 2, ...sizes[2]];
  const ratio =
    ours(job, machine).printed[0] / medians(() => ours(job).printed)[0];
  const claim = `${program} on 2 ranks, predicted over real time: within 25%`;
  judge(Math.abs(ratio - 1) <= 0.25, claim, ratio);
}

/** @type {Job[]} */
const large = [
  ["stencil", 1024, 1024, 100],
  ["transpose", 1024, 1, 20],
];
for (const job of large) {
  const [own, peer] = medians(() => [
    ours(job, NETWORK).seconds,
    smpi(job).seconds,
  ]);
  const claim = `${job[0]} on 1,024 ranks in ${rounded(own)} s, speed over SMPI's: at least 2`;
  judge(peer / own >= 2, claim, peer / own);
}
