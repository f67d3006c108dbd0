// Usage: node bench/relayed.mjs COMMAND RANKS [OPTION...] PROGRAM [ARGUMENT...]
// Runs a program as two nodes that meet through a relay, each of the three in its own process.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const [command, ranks, ...program] = process.argv.slice(2);
const relay = spawn(command, ["relay", "--listen", "127.0.0.1:0"], {
  stdio: ["ignore", "pipe", "inherit"],
});
const [url] = await once(createInterface(relay.stdout), "line");

const options = ["-n", ranks, "--nodes", "2", "--relay", url, "--job", "bench"];
const nodes = [0, 1].map(() =>
  spawn(command, ["run", ...options, ...program], {
    stdio: ["ignore", "inherit", "pipe"],
  }),
);
const endings = nodes.map(async (node) => {
  // Only a failure is worth showing: the first node always says that it waits.
  const [said, [status]] = await Promise.all([
    node.stderr.toArray(),
    once(node, "exit"),
  ]);
  if (status === 0) return;
  process.stderr.write(Buffer.concat(said));
  process.exitCode = 1;
  for (const other of nodes) other.kill();
});
await Promise.all(endings);
relay.kill();
