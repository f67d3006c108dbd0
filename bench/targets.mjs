// The targets that the figures are held to.

import {
  APPLICATIONS,
  HELD,
  isSmall,
  largeCases,
  operationCases,
  twoNodeCases,
} from "./cases.mjs";

/** @typedef {{seconds: number, bytes: number, cores: number}} Figure Not numbers if the case did not run. */
/** @typedef {(figure: (name: string, runner: string) => Figure) => number} Value */
/** @typedef {{claim: string, value: Value, holds: (value: number) => boolean}} Target */

const US = "rmpi-wasm";

/** @type {(name: string, runner?: string) => Value} */
const time =
  (name, runner = US) =>
  (figure) =>
    figure(name, runner).seconds;

/** @type {(above: Value, below: Value) => Value} */
const ratio = (above, below) => (figure) => above(figure) / below(figure);

/** @type {(name: string) => Value} */
const fasterPeer = (name) => (figure) =>
  Math.min(time(name, "Open MPI")(figure), time(name, "MPICH")(figure));

/** @type {(name: string, peer?: string) => Value} Our speed over a peer's; by default, over the faster one's. */
export const speed = (name, peer) =>
  ratio(peer ? time(name, peer) : fasterPeer(name), time(name));

/** @type {(name: string, peer?: string) => Value} */
const slowness = (name, peer) => ratio(() => 1, speed(name, peer));

/** @type {(tests: {name: string}[], summary: (speeds: number[]) => number) => Value} */
const overAll = (tests, summary) => (figure) =>
  summary(tests.map(({ name }) => speed(name)(figure)));

/** @type {(summary: (speeds: number[]) => number) => Value} */
const overTwoNodes = (summary) => (figure) =>
  summary(twoNodeCases.map(({ name }) => speed(name, "Open MPI")(figure)));

/** @type {(values: number[]) => number} */
const geometricMean = (values) =>
  Math.exp(
    values.reduce((sum, value) => sum + Math.log(value), 0) / values.length,
  );

/** @type {(ranks: number) => Value} What each rank beyond a small job's adds. */
const memoryEach = (ranks) => (figure) =>
  (figure(`growth barrier @${ranks}`, US).bytes -
    figure("growth barrier @40", US).bytes) /
  (ranks - 40);

/** @type {(words: string, holds: (value: number, bound: number) => boolean) => (what: string, bound: number, value: Value) => Target} */
const comparing = (words, holds) => (what, bound, value) => ({
  claim: `${what}: ${words} ${Number(bound.toPrecision(3))}`,
  value,
  holds: (found) => holds(found, bound),
});
const atLeast = comparing("at least", (value, bound) => value >= bound);
const atMost = comparing("at most", (value, bound) => value <= bound);
const above = comparing("above", (value, bound) => value > bound);
const below = comparing("below", (value, bound) => value < bound);

/** @type {Target[]} */
export const targets = [
  ...[
    { what: "2 ranks", tests: operationCases(2), mean: 3 },
    {
      what: "8 ranks, up to 1 KiB",
      tests: operationCases(8).filter(isSmall),
      mean: 6,
    },
    { what: "8 ranks", tests: operationCases(8), mean: 5 },
  ].flatMap(({ what, tests, mean }) => [
    atLeast(
      `${what}, speed over the faster peer's, geometric mean`,
      mean,
      overAll(tests, geometricMean),
    ),
    atLeast(
      `${what}, the same in the worst case`,
      1,
      overAll(tests, (speeds) => Math.min(...speeds)),
    ),
  ]),
  ...largeCases.map(({ name }) =>
    atMost(
      `${name}, time over that for all cores to copy its bytes once`,
      1.3,
      ratio(time(name), time(`copy ${name}`, "no MPI")),
    ),
  ),
  atLeast(
    "4 MiB ping-pong, speed over the faster peer's",
    1.5,
    speed("ping-pong 4 MiB @2"),
  ),
  atLeast(
    "4 MiB ping-pong, speed over memcpy's",
    0.8,
    speed("ping-pong 4 MiB @2", "no MPI"),
  ),
  atMost(
    "8-byte ping-pong, time over Open MPI's",
    1.5,
    slowness("ping-pong 8 B @2", "Open MPI"),
  ),
  atLeast(
    "barrier on 8 ranks, speed over Open MPI's",
    5,
    speed("barrier @8", "Open MPI"),
  ),
  atLeast(
    "8-byte allreduce on 8 ranks, speed over Open MPI's",
    5,
    speed("allreduce 8 B @8", "Open MPI"),
  ),
  ...["put-fence", "locked-get", "fetch-and-op"].flatMap((operation) => [
    atMost(
      `${operation} on 2 ranks, time over Open MPI's`,
      1.25,
      slowness(`${operation} 8 B @2`, "Open MPI"),
    ),
    below(
      `${operation} on 8 ranks, time over Open MPI's`,
      1,
      slowness(`${operation} 8 B @8`, "Open MPI"),
    ),
  ]),
  ...Object.keys(APPLICATIONS).flatMap((program) => [
    atMost(
      `${program} on 2 ranks, time over the faster peer's`,
      1.05,
      slowness(`whole ${program} @2`),
    ),
    below(
      `${program} on 16 ranks, time over the faster peer's`,
      1,
      slowness(`whole ${program} @16`),
    ),
  ]),
  ...Object.keys(APPLICATIONS).map((program) =>
    atMost(
      `${program} with the sanitizers and --check, time over a plain run's`,
      4,
      ratio(
        time(`sanitized ${program} @2`, "strict"),
        time(`sanitized ${program} @2`, "plain"),
      ),
    ),
  ),
  atLeast(
    "warm launch of 8 ranks, speed over the faster peer's",
    20,
    speed("launch @8"),
  ),
  atLeast(
    "warm launch of 8 ranks, speed over Open MPI's",
    20,
    speed("launch @8", "Open MPI"),
  ),
  above(
    "launch of 4096 ranks, speed over Open MPI's for 64",
    1,
    ratio(time("launch @64", "Open MPI"), time("launch @4096")),
  ),
  below(
    "launch of 4096 ranks, GiB",
    1,
    (figure) => figure("launch @4096", US).bytes / 2 ** 30,
  ),
  atMost(
    "memory for each of 4000 ranks, over that for each of 400",
    1.1,
    ratio(memoryEach(4000), memoryEach(400)),
  ),
  atMost(
    "barrier on 4000 ranks, time over that on 400",
    (10 * Math.log(4000)) / Math.log(400),
    ratio(time("growth barrier @4000"), time("growth barrier @400")),
  ),
  ...HELD.map(([things, [few, ranks]]) =>
    atMost(
      `${10 * few} ${things}, time over that for a tenth`,
      15,
      ratio(
        time(`growth ${10 * few} ${things} @${ranks}`),
        time(`growth ${few} ${things} @${ranks}`),
      ),
    ),
  ),
  atMost(
    "MPI_Comm_split on 8000 ranks, memory over that on 800",
    11,
    (figure) =>
      figure("growth split @8000", US).bytes /
      figure("growth split @800", US).bytes,
  ),
  ...["posted", "unmatched"].map((queue) =>
    atMost(
      `a match past 100,000 ${queue}, time over that past 100`,
      1.25,
      ratio(time(`growth 100000 ${queue} @1`), time(`growth 100 ${queue} @1`)),
    ),
  ),
  atMost(
    "work on half of the ranks, time over the same on all",
    1.25,
    ratio(time("growth uneven load @16"), time("growth even load @16")),
  ),
  atMost(
    "a job that waits, cores in use, launch included",
    0.02,
    (figure) => figure("growth idle @8", US).cores,
  ),
  atMost(
    "browser, 1 MiB ping-pong, time over the native host's",
    2,
    speed("ping-pong 1 MiB @2", "browser"),
  ),
  atMost(
    "browser, the same unaligned",
    2,
    speed("unaligned 1 MiB @2", "browser"),
  ),
  atMost(
    "browser, 8-byte ping-pong, time over the native host's",
    4,
    speed("ping-pong 8 B @2", "browser"),
  ),
  atMost(
    "browser, barrier on 8 ranks, time over Open MPI's",
    2,
    ratio(time("barrier @8", "browser"), time("barrier @8", "Open MPI")),
  ),
  atMost(
    "browser, barrier on 8 ranks, microseconds",
    15,
    ratio(time("barrier @8", "browser"), () => 1e-6),
  ),
  atMost(
    "browser, a loop in main, time over the same in a function",
    1.05,
    ratio(
      time("loop in main @1", "browser"),
      time("loop in function @1", "browser"),
    ),
  ),
  atLeast(
    "2 nodes, speed over Open MPI's on TCP, geometric mean",
    0.8,
    overTwoNodes(geometricMean),
  ),
  atLeast(
    "2 nodes, the same in the worst case",
    0.5,
    overTwoNodes((speeds) => Math.min(...speeds)),
  ),
  ...["8 B", "4 MiB"].map((size) =>
    atLeast(
      `relay, ping-pong of ${size}, speed over a bare forwarder's`,
      0.85,
      speed(`relay ${size} @2`, "forwarder"),
    ),
  ),
  ...Object.entries({ "8 B": 0.6, "4 MiB": 0.9 }).map(([size, bound]) =>
    atLeast(
      `fabric, ping-pong of ${size}, speed over MPICH's own`,
      bound,
      speed(`fabric ${size} @2`, "MPICH"),
    ),
  ),
  ...[US, "browser"].map((runner) =>
    atLeast(
      `${runner}, a loop on 2 threads, speed over that on 1`,
      1.8,
      ratio(
        time("openmp compute on 1 @1", runner),
        time("openmp compute on 2 @1", runner),
      ),
    ),
  ),
  atLeast(
    "Python, warm launch of 8 ranks with NumPy, speed over Open MPI's",
    3,
    speed("python launch @8", "Open MPI"),
  ),
  ...["8 B", "1 MiB"].map((size) =>
    atMost(
      `Python, ping-pong of ${size}, time over Open MPI's`,
      1,
      slowness(`python ping-pong ${size} @2`, "Open MPI"),
    ),
  ),
  atMost(
    "pure Python, time over native CPython's",
    2.5,
    slowness("python compute @1", "Open MPI"),
  ),
  ...["stencil", "cg"].map((name) =>
    atMost(
      `Fortran, ${name} on 2 ranks, time over gfortran's`,
      1.3,
      slowness(`fortran ${name} @2`, "gfortran"),
    ),
  ),
  atMost(
    "an empty parallel region, time over libgomp's",
    2,
    slowness("openmp region on 2 @1", "libgomp"),
  ),
];
