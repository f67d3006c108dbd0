// Measures the job service: a warm job beside Open MPI's bare launch, and a long run of small jobs.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { runnerSets } from "./runners.mjs";

const [JOBS, TENANTS, ROUNDS] = [1000, 10, 11];
/** The memory after the last job may be this much above that after the first fifth. */
const FLAT = 1.1;
const [rmpiWasm, module, native] = [
  "target/release/rmpi-wasm",
  "target/bench/launch.wasm",
  "target/bench/launch.openmpi",
];

/** @type {(command: string[], env?: Record<string, string>) => Promise<string>} */
const execute = async ([file, ...args], env) =>
  (
    await promisify(execFile)(file, args, {
      env: { ...process.env, ...env },
      timeout: 300_000,
    })
  ).stdout;

/** @type {(command: string[], env: Record<string, string>) => number} In milliseconds. */
function time([file, ...args], env) {
  const began = performance.now();
  const printed = execFileSync(file, args, {
    env: { ...process.env, ...env },
    encoding: "utf8",
  });
  if (printed !== "ok\n") throw new Error(`${file} printed: ${printed}`);
  return performance.now() - began;
}

/** @type {(holds: boolean, claim: string) => void} */
const judge = (holds, claim) =>
  console.log(`${holds ? "met   " : "MISSED"}  ${claim}`);

/** @type {(tenant: Record<string, string>) => Promise<void>} */
async function launch(tenant) {
  const openMpi = runnerSets.oneNode.find(
    (runner) => runner.name === "Open MPI",
  );
  await execute(
    [...openMpi.builds.compile, "bench/launch.c", "-o", native],
    openMpi.env,
  );
  const round = () => [
    time([rmpiWasm, "submit", "-n", "8", module], tenant),
    time([...openMpi.launch(8), native], openMpi.env),
  ];
  // The first round only warms the caches.
  const rounds = Array.from({ length: ROUNDS + 1 }, round).slice(1);
  const [ours, theirs] = [0, 1].map(
    (side) =>
      rounds.map((times) => times[side]).sort((a, b) => a - b)[ROUNDS >> 1],
  );
  const figures = `${ours.toFixed(1)} ms and ${theirs.toFixed(0)} ms, ${(theirs / ours).toFixed(1)}×`;
  judge(
    theirs >= 5 * ours,
    `a warm job of 8 ranks, from submit to exit, at 5× the speed of Open MPI's launch (${figures})`,
  );
}

/** @type {(tenants: Record<string, string>[], memory: () => number) => Promise<void>} */
async function soak(tenants, memory) {
  const [began, readings] = [performance.now(), []];
  let right = 0;
  for (let fifth = 0; fifth < 5; fifth++) {
    const batch = async (/** @type {Record<string, string>} */ tenant) => {
      const ids = [];
      while (ids.length < JOBS / TENANTS / 5)
        ids.push(
          (
            await execute(
              [
                rmpiWasm,
                "submit",
                "-n",
                "4",
                "--detach",
                "--stdin",
                "/dev/null",
                module,
              ],
              tenant,
            )
          ).trim(),
        );
      for (const id of ids)
        if ((await execute([rmpiWasm, "job", "follow", id], tenant)) === "ok\n")
          right++;
    };
    await Promise.all(tenants.map(batch));
    readings.push(memory());
  }
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  const lists = await Promise.all(
    tenants.map((tenant) =>
      execute([rmpiWasm, "job", "list", "--json"], tenant),
    ),
  );
  const listed = lists
    .flatMap((list) => JSON.parse(list))
    .filter((job) => job.state === "succeeded").length;
  judge(
    right === JOBS && listed === JOBS,
    `${JOBS} jobs from ${TENANTS} tenants with none lost (${right} right and ${listed} listed, in ${seconds} s)`,
  );
  judge(
    readings[4] <= FLAT * readings[0],
    `the service's memory stays flat (${readings.map((it) => it.toFixed(1)).join(", ")} MiB after each fifth)`,
  );
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
mkdirSync("target/bench", { recursive: true });
await execute([rmpiWasm, "cc", "-O3", "bench/launch.c", "-o", module]);
const state = mkdtempSync("target/bench/state-");
const service = spawn(
  rmpiWasm,
  ["serve", "--listen", "127.0.0.1:0", "--state", state],
  { stdio: ["ignore", "pipe", "ignore"] },
);
try {
  const [url] = await once(createInterface(service.stdout), "line");
  const tenant = async (/** @type {string} */ name) => ({
    RMPI_WASM_SERVER: url,
    RMPI_WASM_TOKEN: await execute([
      rmpiWasm,
      "tenant",
      "add",
      name,
      "--state",
      state,
    ]),
  });
  const memory = () =>
    Number(
      /VmRSS:\s*(\d+)/.exec(
        readFileSync(`/proc/${service.pid}/status`, "utf8"),
      )?.[1],
    ) / 1024;
  await launch(await tenant("timed"));
  await soak(
    await Promise.all(
      Array.from({ length: TENANTS }, (_, index) => tenant(`tenant-${index}`)),
    ),
    memory,
  );
} finally {
  service.kill();
  await once(service, "exit");
  rmSync(state, { recursive: true });
}
