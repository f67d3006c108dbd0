// What `make bench` measures, and the targets that the figures are held to.

/**
 * @typedef {object} Case
 * @property {string} name
 * @property {string} program A C file in this folder.
 * @property {number} ranks
 * @property {(string | number)[]} args
 * @property {"reported" | "wall"} clock Whether the program prints its own time, or the whole run counts.
 * @property {"relay" | "fabric"} [lineUp] For a case that crosses nodes.
 * @property {string[]} [only] The runners that take part, if not all do.
 * @property {number} [rounds] An odd number of runs, for a case too slow for the usual number.
 * @property {boolean} [memory] Whether to measure the peak memory too.
 */

const MiB = 1 << 20;

/** @type {Case[]} */
const windowCases = [2, 8].flatMap((ranks) =>
  ["put-fence", "locked-get", "fetch-and-op"].map((operation) => ({
    name: `${operation} ${ranks}`,
    program: "windows",
    ranks,
    args: [operation, 8],
    clock: "reported",
    only: ["rmpi-wasm", "Open MPI"],
  })),
);

/** @type {(lineUp: "relay" | "fabric", size: string, bytes: number) => Case} */
const acrossNodes = (lineUp, size, bytes) => ({
  name: `${lineUp} ${size}`,
  program: "operations",
  ranks: 2,
  args: ["ping-pong", bytes],
  clock: "reported",
  lineUp,
});

/** @type {Case[]} */
export const cases = [
  { name: "ping-pong 8 B", program: "operations", ranks: 2, args: ["ping-pong", 8], clock: "reported" },
  { name: "ping-pong 64 KiB", program: "operations", ranks: 2, args: ["ping-pong", 65536], clock: "reported" },
  { name: "ping-pong 1 MiB", program: "operations", ranks: 2, args: ["ping-pong", MiB], clock: "reported" },
  { name: "unaligned 1 MiB", program: "operations", ranks: 2, args: ["unaligned", MiB], clock: "reported" },
  { name: "ping-pong 4 MiB", program: "operations", ranks: 2, args: ["ping-pong", 4 * MiB], clock: "reported" },
  { name: "barrier", program: "operations", ranks: 8, args: ["barrier", 0], clock: "reported" },
  { name: "allreduce 8 B", program: "operations", ranks: 8, args: ["allreduce", 8], clock: "reported" },
  { name: "allreduce 1 MiB", program: "operations", ranks: 8, args: ["allreduce", MiB], clock: "reported" },
  ...windowCases,
  { name: "launch 8", program: "launch", ranks: 8, args: [], clock: "wall" },
  { name: "launch 64", program: "launch", ranks: 64, args: [], clock: "wall", only: ["rmpi-wasm", "Open MPI"], rounds: 3 },
  { name: "launch 4096", program: "launch", ranks: 4096, args: [], clock: "wall", only: ["rmpi-wasm"], memory: true },
  acrossNodes("relay", "8 B", 8),
  acrossNodes("relay", "4 MiB", 4 * MiB),
  acrossNodes("fabric", "8 B", 8),
  acrossNodes("fabric", "4 MiB", 4 * MiB),
];

/**
 * @typedef {object} Target
 * @property {string} claim
 * @property {(figure: (name: string, runner: string) => {seconds: number, bytes: number}) => number} value
 *   Not a number if a case that it needs did not run.
 * @property {(value: number) => boolean} holds
 */

/** @type {(ours: string, theirs?: string) => Target["value"]} */
const speedUp = (ours, theirs = ours) => (figure) => figure(theirs, "Open MPI").seconds / figure(ours, "rmpi-wasm").seconds;

/** @type {(name: string, peer: string) => Target["value"]} */
const browserTime = (name, peer) => (figure) => figure(name, "browser").seconds / figure(name, peer).seconds;

/** @type {(name: string, peer: string) => Target["value"]} */
const ourTime = (name, peer) => (figure) => figure(name, "rmpi-wasm").seconds / figure(name, peer).seconds;

/** @type {Target[]} */
export const targets = [
  { claim: "barrier on 8 ranks: at least 5× Open MPI's speed", value: speedUp("barrier"), holds: (x) => x >= 5 },
  { claim: "8-byte allreduce on 8 ranks: at least 5× its speed", value: speedUp("allreduce 8 B"), holds: (x) => x >= 5 },
  { claim: "8-byte ping-pong: at most 1.5× its time", value: (figure) => 1 / speedUp("ping-pong 8 B")(figure), holds: (x) => x <= 1.5 },
  { claim: "4 MiB ping-pong: more than 1× its speed", value: speedUp("ping-pong 4 MiB"), holds: (x) => x > 1 },
  { claim: "warm launch of 8 ranks: at least 20× its speed", value: speedUp("launch 8"), holds: (x) => x >= 20 },
  { claim: "launch of 4096 ranks: more than 1× its speed for 64", value: speedUp("launch 4096", "launch 64"), holds: (x) => x > 1 },
  { claim: "launch of 4096 ranks: less than 1 GiB", value: (figure) => figure("launch 4096", "rmpi-wasm").bytes / 2 ** 30, holds: (x) => x < 1 },
  ...windowCases.map(({ name, ranks }) => ({
    claim: `${name} ranks: ${ranks === 2 ? "at most 1.25×" : "less than 1×"} its time`,
    value: /** @type {Target["value"]} */ ((figure) => 1 / speedUp(name)(figure)),
    holds: (/** @type {number} */ x) => (ranks === 2 ? x <= 1.25 : x < 1),
  })),
  { claim: "browser, 1 MiB ping-pong: at most 2× the native host's time", value: browserTime("ping-pong 1 MiB", "rmpi-wasm"), holds: (x) => x <= 2 },
  { claim: "browser, the same unaligned: at most 2× the native host's time", value: browserTime("unaligned 1 MiB", "rmpi-wasm"), holds: (x) => x <= 2 },
  { claim: "browser, 8-byte ping-pong: at most 4× the native host's time", value: browserTime("ping-pong 8 B", "rmpi-wasm"), holds: (x) => x <= 4 },
  { claim: "browser, barrier on 8 ranks: at most 2× Open MPI's time", value: browserTime("barrier", "Open MPI"), holds: (x) => x <= 2 },
  { claim: "relay, 8-byte ping-pong: at most 1.5× a bare forwarder's time", value: ourTime("relay 8 B", "forwarder"), holds: (x) => x <= 1.5 },
  { claim: "relay, 4 MiB ping-pong: at least 0.7× its bandwidth", value: (figure) => 1 / ourTime("relay 4 MiB", "forwarder")(figure), holds: (x) => x >= 0.7 },
  { claim: "fabric, 4 MiB ping-pong: at most 1.5× MPICH's own time", value: ourTime("fabric 4 MiB", "MPICH"), holds: (x) => x <= 1.5 },
];
