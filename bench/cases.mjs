// What `make bench` measures.

/**
 * @typedef {object} Case
 * @property {string} name Ends with "@" and its number of ranks.
 * @property {string} program A C file in this folder.
 * @property {number} ranks
 * @property {(string | number)[]} args
 * @property {string[]} runners Those that take part.
 * @property {"twoNodes" | "relay" | "fabric" | "openMp" | "sanitizers" | "python" | "fortran"} [runnerSet] For a case that other runners than the usual take.
 * @property {boolean} [alone] Whether it needs a launch of its own. Other cases of one program share one.
 * @property {boolean} [wall] Whether the launch counts too. Else the program prints its own time.
 * @property {boolean} [watched] Whether to measure the peak memory and the use of the processors too.
 * @property {number} [rounds] An odd number of runs, for a case too slow for the usual number.
 */

const KiB = 1 << 10;
const MiB = 1 << 20;

const US = ["rmpi-wasm"];
const ALL = [...US, "Open MPI", "MPICH"];

/** @type {(bytes: number) => string} */
const showSize = (bytes) =>
  bytes >= MiB
    ? `${bytes / MiB} MiB`
    : bytes >= KiB
      ? `${bytes / KiB} KiB`
      : `${bytes} B`;

/** @type {(label: string, program: string, ranks: number, args: Case["args"], rest?: Partial<Case>) => Case} */
const newCase = (label, program, ranks, args, rest) => ({
  name: `${label} @${ranks}`,
  program,
  ranks,
  args,
  runners: ALL,
  ...rest,
});

/** @type {(program: string, operation: string, bytes: number, ranks: number, rest?: Partial<Case>) => Case} */
const sized = (program, operation, bytes, ranks, rest) =>
  newCase(
    bytes ? `${operation} ${showSize(bytes)}` : operation,
    program,
    ranks,
    [operation, bytes],
    rest,
  );

/** @type {Record<string, Record<string, number[]>>} Each program's operations, with their sizes. */
const OPERATIONS = {
  messages: {
    "ping-pong": [8, KiB, 64 * KiB, MiB, 4 * MiB],
    strided: [KiB, 256 * KiB],
    burst: [64 * 8],
    halo: [KiB, 128 * KiB],
    partitioned: [16 * KiB, MiB],
  },
  collectives: {
    barrier: [0],
    bcast: [8, MiB],
    allreduce: [8, MiB],
    allgather: [8, 128 * KiB],
    alltoall: [8, 128 * KiB],
  },
  windows: { "put-fence": [8], "locked-get": [8], "fetch-and-op": [8] },
};

/** @type {Record<string, string[]>} The runners that some cases have besides the three MPIs. */
const EXTRA_RUNNERS = {
  "ping-pong 8 B @2": ["browser", "no MPI"],
  "ping-pong 64 KiB @2": ["browser", "no MPI"],
  "ping-pong 1 MiB @2": ["browser", "no MPI"],
  "ping-pong 4 MiB @2": ["browser", "no MPI"],
  "barrier @8": ["browser"],
  "allreduce 8 B @8": ["browser"],
  "allreduce 1 MiB @8": ["browser"],
};

/** The cases that the geometric means are taken over.
 * @type {(ranks: number) => Case[]} */
export const operationCases = (ranks) =>
  Object.entries(OPERATIONS)
    .flatMap(([program, sizes]) =>
      Object.entries(sizes).flatMap(([operation, list]) =>
        list.map((bytes) => sized(program, operation, bytes, ranks)),
      ),
    )
    .map((test) => ({
      ...test,
      runners: [...ALL, ...(EXTRA_RUNNERS[test.name] ?? [])],
    }));

/** @type {(test: Case) => boolean} */
export const isSmall = (test) => Number(test.args[1]) <= KiB;

/** @type {Record<string, (ranks: number) => number>} How many blocks one round must move, among all ranks. */
const BLOCKS_MOVED = {
  "ping-pong": (ranks) => ranks,
  strided: (ranks) => ranks,
  halo: (ranks) => 2 * ranks,
  partitioned: (ranks) => ranks / 2,
  bcast: (ranks) => ranks - 1,
  // Each operand but one is read, and each result but one is copied.
  allreduce: (ranks) => 2 * (ranks - 1),
  allgather: (ranks) => ranks * ranks,
  alltoall: (ranks) => ranks * ranks,
};

export const largeCases = operationCases(8).filter((test) => !isSmall(test));

/** For each of those, all cores copy its bytes once. */
const copyCases = largeCases.map(
  ({ name, ranks, args: [operation, bytes] }) => ({
    name: `copy ${name}`,
    program: "limits",
    ranks,
    args: ["copy", BLOCKS_MOVED[operation](ranks) * Number(bytes)],
    runners: ["no MPI"],
  }),
);

/** The operations with a node for each of two ranks.
 * @type {Case[]} */
export const twoNodeCases = operationCases(2).map((test) => ({
  ...test,
  name: `nodes ${test.name}`,
  runnerSet: "twoNodes",
  runners: [...US, "Open MPI"],
}));

/** @type {Record<string, Record<number, number[]>>} The size and the steps, by ranks. On 16, communication dominates. */
export const APPLICATIONS = {
  stencil: { 2: [1024, 1000], 16: [128, 2000] },
  cg: { 2: [512, 2], 16: [64, 4] },
  sort: { 2: [1 << 21, 4], 16: [4096, 200] },
};

const applicationCases = [2, 16].flatMap((ranks) =>
  Object.entries(APPLICATIONS).map(([program, args]) =>
    newCase(`whole ${program}`, program, ranks, args[ranks], { alone: true }),
  ),
);

const sanitizedCases = Object.entries(APPLICATIONS).map(([program, args]) =>
  newCase(`sanitized ${program}`, program, 2, args[2], {
    runnerSet: "sanitizers",
    runners: ["strict", "plain"],
    alone: true,
  }),
);

/** The things that a program may hold many of, each with the smaller of its two numbers and its ranks. */
export const HELD = Object.entries({
  regions: [10_000, 1],
  buffered: [10_000, 2],
  cancelled: [10_000, 1],
  barriers: [5000, 2],
  communicators: [3000, 1],
  datatypes: [10_000, 1],
  attributes: [10_000, 1],
  keys: [10_000, 1],
  codes: [10_000, 1],
});

const growthCases = [
  ...HELD.flatMap(([things, [few, ranks]]) =>
    [few, 10 * few].map((count) =>
      newCase(
        `growth ${count} ${things}`,
        "growth",
        ranks,
        [things, 8 * count],
        { runners: US, rounds: 1 },
      ),
    ),
  ),
  ...[800, 8000].map((ranks) =>
    newCase("growth split", "growth", ranks, ["split", 8], {
      runners: US,
      watched: true,
      rounds: 1,
    }),
  ),
  ...[40, 400, 1000, 4000].map((ranks) =>
    newCase("growth barrier", "collectives", ranks, ["barrier", 0], {
      runners: US,
      watched: true,
    }),
  ),
  ...["posted", "unmatched"].flatMap((queue) =>
    [100, 100_000].map((length) =>
      newCase(`growth ${length} ${queue}`, "growth", 1, [queue, 8 * length], {
        runners: US,
      }),
    ),
  ),
  ...["even", "uneven"].map((load) =>
    newCase(`growth ${load} load`, "growth", 16, [load, 8 * 50_000], {
      runners: US,
    }),
  ),
  newCase("growth idle", "growth", 8, ["idle", 8], {
    runners: US,
    watched: true,
    rounds: 1,
  }),
];

/** @type {(ranks: number, rest: Partial<Case>) => Case} */
const launch = (ranks, rest) =>
  newCase("launch", "launch", ranks, [], { wall: true, ...rest });

/** @type {(runnerSet: "relay" | "fabric", peer: string) => Case[]} */
const acrossNodes = (runnerSet, peer) =>
  [8, 4 * MiB].map((bytes) =>
    newCase(
      `${runnerSet} ${showSize(bytes)}`,
      "messages",
      2,
      ["ping-pong", bytes],
      { runnerSet, runners: [...US, peer], alone: true },
    ),
  );

/** @type {(work: string, threads: number, runners: string[]) => Case} */
const team = (work, threads, runners) =>
  newCase(`openmp ${work} on ${threads}`, "threads", 1, [work, threads], {
    runnerSet: "openMp",
    runners,
    alone: true,
  });

/** @type {(label: string, ranks: number, args: Case["args"], rest?: Partial<Case>) => Case} */
const inPython = (label, ranks, args, rest) =>
  newCase(`python ${label}`, "python", ranks, args, {
    runnerSet: "python",
    alone: true,
    ...rest,
  });

/** @type {Case[]} */
export const cases = [
  ...operationCases(2),
  sized("messages", "unaligned", MiB, 2, { runners: [...ALL, "browser"] }),
  ...operationCases(8),
  ...copyCases,
  ...applicationCases,
  ...["main", "function"].map((place) =>
    newCase(`loop in ${place}`, "main_loop", 1, [place], {
      runners: [...US, "browser"],
      alone: true,
    }),
  ),
  ...sanitizedCases,
  launch(8, { runners: [...ALL, "browser"] }),
  launch(64, { runners: [...US, "Open MPI"], rounds: 3 }),
  launch(4096, { runners: US, watched: true }),
  ...growthCases,
  ...twoNodeCases,
  ...acrossNodes("relay", "forwarder"),
  ...acrossNodes("fabric", "MPICH"),
  ...[1, 2].map((threads) =>
    team("compute", threads, [...US, "libgomp", "browser"]),
  ),
  inPython("launch", 8, ["launch"], { wall: true }),
  ...[8, MiB].map((bytes) =>
    inPython(`ping-pong ${showSize(bytes)}`, 2, ["ping-pong", bytes]),
  ),
  inPython("compute", 1, ["compute"]),
  ...["stencil", "cg"].map((name) =>
    newCase(
      `fortran ${name}`,
      "applications",
      2,
      [name, ...APPLICATIONS[name][2]],
      { runnerSet: "fortran", runners: [...US, "gfortran"], alone: true },
    ),
  ),
  team("region", 2, [...US, "libgomp", "browser"]),
];
