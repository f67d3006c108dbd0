// Measures the job service: a warm job beside a bare launch, and a long run of small jobs. The
// argument `service` does that on this machine, and `slurm` on a Slurm of two nodes.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { runnerSets } from "./runners.mjs";

const [JOBS, SLURM_JOBS, BATCH, TENANTS, ROUNDS] = [10_000, 1000, 200, 10, 11];
const OUTAGE_MS = 15_000;
/** The memory after the last job may be this much above that after the first tenth. */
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
      maxBuffer: Infinity,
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

/** @type {(round: () => number[]) => number[]} Of each of the two times that a round gives. */
function medians(round) {
  // The first round only warms the caches.
  const rounds = Array.from({ length: ROUNDS + 1 }, round).slice(1);
  return [0, 1].map(
    (side) =>
      rounds.map((times) => times[side]).sort((a, b) => a - b)[ROUNDS >> 1],
  );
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
  const [ours, theirs] = medians(() => [
    time([rmpiWasm, "submit", "-n", "8", module], tenant),
    time([...openMpi.launch(8), native], openMpi.env),
  ]);
  const figures = `${ours.toFixed(1)} ms and ${theirs.toFixed(0)} ms, ${(theirs / ours).toFixed(1)}×`;
  judge(
    theirs >= 5 * ours,
    `a warm job of 8 ranks, from submit to exit, at 5× the speed of Open MPI's launch (${figures})`,
  );
}

/** @typedef {Record<string, string>} Env */
/** @typedef {{ tenants: Env[], memory: () => number }} Service */

/**
 * Each tenant submits its share of the jobs, and then follows them. Resolves to what each has
 * printed, or to its complaint.
 * @type {(tenants: Env[], jobs: number) => Promise<string[]>}
 */
async function batch(tenants, jobs) {
  const submit = ["submit", "-n", "4", "--detach", "--stdin", "/dev/null"];
  const share = async (/** @type {Env} */ tenant) => {
    const [ids, printed] = [[], []];
    while (ids.length < jobs / tenants.length)
      ids.push((await execute([rmpiWasm, ...submit, module], tenant)).trim());
    for (const id of ids) {
      const followed = execute([rmpiWasm, "job", "follow", id], tenant);
      printed.push(await followed.catch((error) => error.stderr));
    }
    return printed;
  };
  return (await Promise.all(tenants.map(share))).flat();
}

/** @type {(tenants: Env[], state: string) => Promise<number>} */
async function countListed(tenants, state) {
  const list = (/** @type {Env} */ tenant) =>
    execute([rmpiWasm, "job", "list", "--json"], tenant);
  const lists = await Promise.all(tenants.map(list));
  return lists
    .flatMap((list) => JSON.parse(list))
    .filter((job) => job.state === state).length;
}

/** @type {(began: number) => string} */
const secondsSince = (began) => ((performance.now() - began) / 1000).toFixed(1);

/** @type {(service: Service) => Promise<void>} */
async function soak({ tenants, memory }) {
  const [began, readings, printed] = [performance.now(), [], []];
  while (printed.length < JOBS) {
    printed.push(...(await batch(tenants, BATCH)));
    if (printed.length % (JOBS / 10) === 0) readings.push(memory());
  }
  const right = printed.filter((it) => it === "ok\n").length;
  const listed = await countListed(tenants, "succeeded");
  judge(
    right === JOBS && listed === JOBS,
    `${JOBS} jobs from ${TENANTS} tenants with none lost (${right} right and ${listed} listed, in ${secondsSince(began)} s)`,
  );
  judge(
    readings[9] <= FLAT * readings[0],
    `the service's memory stays flat (${readings.map((it) => it.toFixed(1)).join(", ")} MiB after each tenth)`,
  );
}

/** @type {(tenant: Env) => void} */
function launchOnSlurm(tenant) {
  const script = '[ "$SLURM_PROCID" = 1 ] || echo ok';
  const timeWhenIdle = (/** @type {string[]} */ command) => {
    while (execFileSync("squeue", ["--noheader"]).length);
    return time(command, tenant);
  };
  const [ours, bare] = medians(() => [
    timeWhenIdle([rmpiWasm, "submit", "-n", "8", "--nodes", "2", module]),
    timeWhenIdle(["srun", "--nodes=2", "sh", "-c", script]),
  ]);
  judge(
    ours - bare <= 300,
    `a warm job on 2 nodes of Slurm adds at most 0.3 s to a bare srun (${ours.toFixed(0)} ms and ${bare.toFixed(0)} ms)`,
  );
}

/**
 * A job that runs on the node as it dies may not run again, so its right end is to say so.
 * @type {(tenants: Env[], order: (line: string) => Promise<unknown>) => Promise<void>}
 */
async function soakOnSlurm(tenants, order) {
  const [began, printed] = [performance.now(), []];
  const outage = async () => {
    await sleep(2000);
    await order("kill n2");
    await sleep(OUTAGE_MS);
    await order("start n2");
  };
  while (printed.length < SLURM_JOBS) {
    const killing = printed.length === BATCH && outage();
    printed.push(...(await batch(tenants, BATCH)));
    await killing;
  }
  const right = printed.filter((it) => it === "ok\n").length;
  const lost = printed.filter((it) =>
    it.includes("its node 0 was lost"),
  ).length;
  const isListed =
    (await countListed(tenants, "succeeded")) === right &&
    (await countListed(tenants, "interrupted")) === lost;
  let left = "";
  for (
    let tries = 0;
    tries < 60 && (left = await execute(["squeue", "--noheader"]));
    tries++
  )
    await sleep(1000);
  judge(
    right + lost === SLURM_JOBS && lost <= 1 && isListed && !left,
    `${SLURM_JOBS} jobs from ${TENANTS} tenants on Slurm come out right while a node is killed and restarted (${right} right, ${lost} interrupted on that node, ${left ? "some" : "no"} allocation left, in ${secondsSince(began)} s)`,
  );
}

/** @type {(options: string[], use: (service: Service) => Promise<void>) => Promise<void>} */
async function withService(options, use) {
  const state = mkdtempSync("target/bench/state-");
  const serve = ["serve", "--listen", "127.0.0.1:0", "--state", state];
  const service = spawn(rmpiWasm, [...serve, ...options], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  try {
    const [url] = await once(createInterface(service.stdout), "line");
    const tenants = [];
    while (tenants.length <= TENANTS) {
      const add = ["tenant", "add", `t${tenants.length}`, "--state", state];
      const token = await execute([rmpiWasm, ...add]);
      tenants.push({ RMPI_WASM_SERVER: url, RMPI_WASM_TOKEN: token });
    }
    const status = () => readFileSync(`/proc/${service.pid}/status`, "utf8");
    const memory = () => Number(/VmRSS:\s*(\d+)/.exec(status())?.[1]) / 1024;
    await use({ tenants, memory });
  } finally {
    service.kill();
    await once(service, "exit");
    rmSync(state, { recursive: true });
  }
}

async function onSlurm() {
  const home = mkdtempSync(join(tmpdir(), "rmpi-slurm-"));
  const slurm = spawn("tests/slurm.sh", [home], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(slurm.stdout);
  const order = (/** @type {string} */ line) => {
    slurm.stdin.write(`${line}\n`);
    return once(lines, "line");
  };
  process.env.SLURM_CONF = join(home, "slurm.conf");
  try {
    await once(lines, "line");
    const options = ["--cluster=slurm", `--node-folder=${home}`];
    await withService(options, async ({ tenants: [timed, ...tenants] }) => {
      launchOnSlurm(timed);
      await soakOnSlurm(tenants, order);
    });
  } finally {
    slurm.stdin.end();
    await once(slurm, "exit");
    rmSync(home, { recursive: true });
  }
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
mkdirSync("target/bench", { recursive: true });
await execute([rmpiWasm, "cc", "-O3", "bench/launch.c", "-o", module]);
if (process.argv.includes("service"))
  await withService([], async ({ tenants: [timed, ...tenants], memory }) => {
    await launch(timed);
    await soak({ tenants, memory });
  });
if (process.argv.includes("slurm")) await onSlurm();
