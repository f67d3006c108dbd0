// What runs the cases. The first of a set is the one that the others are compared with.

import { availableParallelism } from "node:os";

/**
 * @typedef {object} Runner
 * @property {string} name
 * @property {{compile: string[], suffix: string, source?: string, ending?: string}} [builds] The compiler with its
 *   flags, the suffix of its programs, the one that it takes for any case, and the ending of a source that is not C.
 *   A runner with none takes the arguments itself.
 * @property {(ranks: number) => string[]} launch What goes before the program and its arguments.
 * @property {Record<string, string>} env
 * @property {boolean} [isPeer] Whether our speed is computed against it. The others are shown only for scale.
 */

const rmpiWasm = "target/release/rmpi-wasm";
const openMpi = "target/peers/openmpi/bin";
const mpich = "target/peers/mpich";

const wasm = { compile: [rmpiWasm, "cc", "-O3"], suffix: ".wasm" };
const longWarmUpWasm = {
  compile: [...wasm.compile, "-DWARM_UP_SECONDS=1", "-DBATCH_SECONDS=0.05"],
  suffix: ".long-warm-up.wasm",
};
const cache = { RMPI_WASM_CACHE: "target/bench/cache" };

/** @type {Runner["launch"]} While there are enough, each process gets a core of its own, as Open MPI's do. */
const hydra = (ranks) => [
  `${mpich}/bin/mpiexec`,
  ...["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"],
  ...(ranks <= availableParallelism() ? ["-bind-to", "core"] : []),
  ...["-n", `${ranks}`],
];
// Shared memory alone, which opens no network.
const ucx = { UCX_TLS: "self,posix" };

/** Shared memory alone, which is its fastest set-up on one machine and opens no network.
 * @type {(folder: string, ranks: number) => string[]} */
const openMpiLaunch = (folder, ranks) => [
  `${folder}/mpiexec`,
  ...(process.getuid?.() === 0 ? ["--allow-run-as-root"] : []),
  ..."--oversubscribe --mca pml ob1 --mca btl self,sm --mca osc sm,rdma".split(
    " ",
  ),
  ...["-n", `${ranks}`],
];

/** @type {Runner} */
const mpichRunner = {
  name: "MPICH",
  builds: {
    compile: [`${mpich}/bin/mpicc`, "-O3", `-Wl,-rpath,${mpich}/lib`],
    suffix: ".mpich",
  },
  launch: hydra,
  env: { ...ucx, MPICH_CC: "cc" },
  isPeer: true,
};

/** @type {Runner[]} */
const oneNode = [
  {
    name: "rmpi-wasm",
    builds: wasm,
    launch: (ranks) => [rmpiWasm, "run", "-n", `${ranks}`],
    env: cache,
  },
  {
    name: "Open MPI",
    builds: { compile: [`${openMpi}/mpicc`, "-O3"], suffix: ".openmpi" },
    launch: (ranks) => openMpiLaunch(openMpi, ranks),
    env: { OMPI_CC: "cc" },
    isPeer: true,
  },
  mpichRunner,
  {
    name: "browser",
    builds: longWarmUpWasm,
    launch: (ranks) => [rmpiWasm, "run", "--browser", "-n", `${ranks}`],
    env: {},
  },
  {
    name: "no MPI",
    builds: {
      compile: ["cc", "-O3", "-pthread"],
      suffix: ".bare",
      source: "limits",
    },
    launch: () => [],
    env: {},
  },
];

/** @type {Runner[]} */
const twoNodes = [
  {
    name: "rmpi-wasm",
    builds: wasm,
    launch: (ranks) => ["node", "bench/relayed.mjs", rmpiWasm, `${ranks}`],
    env: cache,
  },
  {
    name: "Open MPI",
    builds: { compile: [`${openMpi}/mpicc`, "-O3"], suffix: ".openmpi" },
    launch: (ranks) => [
      "bench/two-hosts.sh",
      `${openMpi}/mpiexec`,
      ..."--mca pml ob1 --mca btl self,tcp --mca osc rdma".split(" "),
      ...["-n", `${ranks}`],
    ],
    env: { OMPI_CC: "cc" },
    isPeer: true,
  },
];

/** @type {Runner[]} */
const relay = [
  {
    name: "rmpi-wasm",
    builds: longWarmUpWasm,
    launch: (ranks) => [
      ...["node", "bench/relayed.mjs", rmpiWasm, `${ranks}`],
      "--no-direct",
    ],
    env: cache,
  },
  {
    name: "forwarder",
    launch: () => ["target/release/examples/bare_forwarder"],
    env: {},
    isPeer: true,
  },
];

/** @type {Runner[]} */
const fabric = [
  {
    name: "rmpi-wasm",
    builds: longWarmUpWasm,
    launch: (ranks) => [
      ...hydra(ranks),
      rmpiWasm,
      "run",
      "-n",
      `${ranks}`,
      "--fabric",
      "mpi",
    ],
    env: {
      ...cache,
      ...ucx,
      RMPI_WASM_MPI_LIBRARY: `${mpich}/lib/libmpi_abi.so.1`,
    },
  },
  mpichRunner,
];

const openMpWasm = {
  compile: [...wasm.compile, "-fopenmp"],
  suffix: ".openmp.wasm",
};

/** @type {Runner[]} */
const openMp = [
  {
    name: "rmpi-wasm",
    builds: openMpWasm,
    launch: () => [rmpiWasm, "run"],
    env: cache,
  },
  {
    name: "libgomp",
    builds: { compile: ["cc", "-O3", "-fopenmp"], suffix: ".libgomp" },
    launch: () => [],
    env: {},
    isPeer: true,
  },
  {
    name: "browser",
    builds: openMpWasm,
    launch: () => [rmpiWasm, "run", "--browser"],
    env: {},
  },
];

/** @type {Runner[]} */
const sanitizers = [
  {
    name: "strict",
    builds: {
      compile: [...wasm.compile, "-fsanitize=address,undefined"],
      suffix: ".sanitized.wasm",
    },
    launch: (ranks) => [rmpiWasm, "run", "--check", "-n", `${ranks}`],
    env: cache,
  },
  {
    name: "plain",
    builds: wasm,
    launch: (ranks) => [rmpiWasm, "run", "-n", `${ranks}`],
    env: cache,
    isPeer: true,
  },
];

const mpi4py = "target/peers/mpi4py/bin";

/** @type {Runner[]} */
const python = [
  {
    name: "rmpi-wasm",
    launch: (ranks) => [rmpiWasm, "run", "-n", `${ranks}`, "bench/python.py"],
    env: cache,
  },
  {
    name: "Open MPI",
    launch: (ranks) => [
      ...openMpiLaunch(mpi4py, ranks),
      `${mpi4py}/python`,
      "bench/python.py",
    ],
    env: {},
    isPeer: true,
  },
];

const gfortran = "target/peers/gfortran/bin";
const fortranFlags = ["-O3", "-J", "target/bench"];

/** @type {Runner[]} */
const fortran = [
  {
    name: "rmpi-wasm",
    builds: {
      compile: [rmpiWasm, "fortran", ...fortranFlags],
      suffix: ".wasm",
      ending: "f90",
    },
    launch: (ranks) => [rmpiWasm, "run", "-n", `${ranks}`],
    env: cache,
  },
  {
    ...mpichRunner,
    name: "gfortran",
    builds: {
      compile: [`${gfortran}/mpifort`, ...fortranFlags],
      suffix: ".gfortran",
      ending: "f90",
    },
    env: { ...ucx, MPICH_FC: `${gfortran}/gfortran` },
  },
];

export const runnerSets = {
  oneNode,
  twoNodes,
  relay,
  fabric,
  openMp,
  sanitizers,
  python,
  fortran,
};
