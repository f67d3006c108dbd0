// The package's options for nodes, relays and spawning, beside the real commands.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { execute, launchChromium, makeProject, serve, web } from "./support.js";

/* global run */
const PAGE = `<!doctype html><script type="module">
  import { run } from "./node_modules/rmpi-wasm/dist/index.js";
  Object.assign(window, { run });
</script>`;

const [project, command, token] = [
  makeProject(),
  join(web, "../target/release/rmpi-wasm"),
  "sésame",
];
writeFileSync(join(project, "index.html"), PAGE);
execute(project, command, "cc", join(web, "tests/meeting.c"), "-o", "meeting.wasm");
const [browser, site] = [await launchChromium(), await serve(project)];
after(() => browser.close());

/** Starts the command, and returns a function that gives its next line. */
function start(...args) {
  const env = { ...process.env, RMPI_WASM_TOKEN: token, RMPI_WASM_CACHE: "" };
  const child = spawn(command, args, { cwd: project, env, stdio: ["ignore", "pipe", "inherit"] });
  after(() => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

async function open() {
  const tab = await browser.newPage();
  await tab.goto(`${site}/index.html`);
  return tab;
}

const relay = await start("relay", "--listen", "127.0.0.1:0")();
const check = (name, body) => test(name, { timeout: 300_000 }, body);

check("a server goes on when a tab closes, and meets a job that two tabs spawn", async () => {
  const server = start("run", "--relay", relay, "meeting.wasm", "serve");
  assert.equal(await server(), "open");
  const closing = await open();
  const stay = (options) =>
    new Promise((onOutput) => run("meeting.wasm", { ...options, args: ["stay"], onOutput }));
  await closing.evaluate(stay, { relay, token });
  await closing.close();
  assert.equal(await server(), "lost 0");

  const node = async (index) => {
    const options = { relay, token, ranks: 2, nodes: 2, job: "pair", node: index, args: ["child"] };
    const spawning = { ...options, spawn: { "child.wasm": "meeting.wasm" } };
    return (await (await open()).evaluate((it) => run("meeting.wasm", it), spawning)).status;
  };
  assert.deepEqual(await Promise.all([node(0), node(1)]), [0, 0]);
  assert.equal(await server(), "got 7");
});

check("a bad relay or place is refused with the cause", async () => {
  const tab = await open();
  const cases = [
    [{ relay }, /token/],
    [{ relay: relay.replace("ws", "http"), token }, /must start with ws:/],
    [{ relay: `${relay}/?token=${token}` }, /must hold no token/],
    [{ ranks: 2, nodes: 3 }, /from 1 to 2 nodes, not 3/],
    [{ ranks: 2, nodes: 2, node: -1 }, /node must be a whole number/],
    [{ spawn: { page: "index.html" } }, /page is not a WebAssembly module/],
  ];
  for (const [options, message] of cases) {
    const attempt = (it) => run("meeting.wasm", it).catch((error) => error.message);
    assert.match(await tab.evaluate(attempt, options), message);
  }
});
