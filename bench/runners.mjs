// The MPIs that run the cases. The first is the one that the others are compared with.

/**
 * @typedef {object} Runner
 * @property {string} name
 * @property {string} suffix Of the programs that it builds.
 * @property {string[]} compile The compiler and its flags.
 * @property {(ranks: number) => string[]} launch What goes before the program and its arguments.
 * @property {Record<string, string>} env
 */

const rmpiWasm = "target/release/rmpi-wasm";
const openMpi = "target/peers/openmpi/bin";

/** @type {Runner[]} */
export const runners = [
  {
    name: "rmpi-wasm",
    suffix: ".wasm",
    compile: [rmpiWasm, "cc", "-O3"],
    launch: (ranks) => [rmpiWasm, "run", "-n", `${ranks}`],
    env: { RMPI_WASM_CACHE: "target/bench/cache" },
  },
  {
    name: "Open MPI",
    suffix: ".openmpi",
    compile: [`${openMpi}/mpicc`, "-O3"],
    // Shared memory alone, which is its fastest set-up on one machine and opens no network.
    launch: (ranks) => [
      `${openMpi}/mpiexec`,
      ...(process.getuid?.() === 0 ? ["--allow-run-as-root"] : []),
      ...["--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "osc", "sm,rdma", "-n", `${ranks}`],
    ],
    env: { OMPI_CC: "cc" },
  },
  {
    name: "browser",
    suffix: ".wasm",
    compile: [rmpiWasm, "cc", "-O3"],
    launch: (ranks) => [rmpiWasm, "run", "--browser", "-n", `${ranks}`],
    env: {},
  },
];
