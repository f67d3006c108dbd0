// The exported site, below a path on a server that sends no special headers.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";

import {
  COMMAND,
  execute,
  folderWith,
  fragment,
  launchChromium,
  program,
  read,
  sendFile,
  Tab,
} from "./support.js";

const browser = await launchChromium();
after(() => browser.close());

test("it runs from a link, loads nothing from elsewhere, and then works offline", async () => {
  const folder = folderWith();
  execute(folder, COMMAND, "playground", "--export", "course/mpi");
  let trouble;
  const server = createServer(({ url }, response) =>
    trouble ? trouble(response) : sendFile(folder, url, response),
  ).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const site = `http://127.0.0.1:${server.address().port}/course/mpi/`;

  const context = await browser.newContext();
  const requested = [];
  context.on("request", (request) => requested.push(request.url()));
  const link = site + fragment({ source: program('printf("%d\\n", size);'), ranks: 2 });
  const first = await Tab.open(context, link);
  await first.run();
  assert.deepEqual(await first.lines(), ["0 2", "1 2"]);
  assert.ok(requested.some((url) => url.endsWith("llvm.core.wasm.gzipped")));
  assert.ok(!requested.some((url) => url.includes("/python-")));
  await first.follow(fragment({ name: "six.py", source: "print(2 * 3)", ranks: 1 }));
  await first.run();
  assert.deepEqual(await first.lines(), ["0 6"]);
  assert.deepEqual(
    requested.filter((url) => !url.startsWith(site)),
    [],
  );
  await first.page.close();

  for (trouble of [
    (response) => response.writeHead(200, { "Content-Type": "text/html" }).end("Log in to Wi-Fi"),
    (response) => response.writeHead(503).end(),
    () => "never answers",
  ]) {
    const troubled = await Tab.open(context, `${site}#exercise=01-hello`);
    assert.notEqual(await troubled.text("#title"), "");
    await troubled.page.close();
  }

  server.close().closeAllConnections();
  const offline = await Tab.open(context, `${site}#exercise=01-hello`);
  await offline.type(program('printf("Hello from rank %d of %d\\n", rank, size);'));
  assert.match(await offline.check(), /Solved/);
  await offline.follow(fragment({ name: "seven.py", source: "print(3 + 4)", ranks: 1 }));
  await offline.run();
  assert.deepEqual(await offline.lines(), ["0 7"]);
});

test("an export replaces an earlier one, but no other site", () => {
  const earlier = folderWith({ "index.html": "old", "exercises.json": "[]" });
  execute(earlier, COMMAND, "playground", "--export", ".");
  assert.match(read(earlier, "index.html"), /MPI playground/);

  const other = folderWith({ "index.html": "mine" });
  const { status, stderr } = spawnSync(COMMAND, ["playground", "--export", other]);
  assert.match(String(stderr), /holds another site/);
  assert.deepEqual([status, read(other, "index.html")], [2, "mine"]);
});
