// Saved work, share links and join links.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

import {
  COMMAND,
  execute,
  folderWith,
  fragment,
  launchChromium,
  listen,
  program,
  read,
  root,
  Tab,
} from "./support.js";

/** Links like this are in people's mail. Never change it. */
const VERSION_1 =
  "#v1=eJw1j1FqwzAQRK-yTDGxwxLIV0ENOUijfMjy2hG110GSQ4vxgXqOXqwotH9vlhlmZ4W6SWDw833wYKR5ib7ol6B-XDqhU8pdmA-3s9WgmSYXtC7gmfzNRdrvHw2tdI9Bc19bVIkqT5W3Vi2YHpfjlWmQXMx1w9QXrvv5LlpbhKfJIlo0TfNGm1UwotOPBHNkuDgkGOxO7dlRuysf5i4oDNKTY_AZJsdFGEmkg3ll5OjKht6NSRjyKdGHJDC6jCOjD6MkmMv6Pz2UyvYrlyveB2xXxjR3y_gX2X4BIgBcnw";

const url = await listen("playground");
const relay = await listen("relay");
const browser = await launchChromium();
after(() => browser.close());
const context = await browser.newContext();
const tab = await Tab.open(context, url);
const { page } = tab;

const settingsOf = ({ page }) =>
  page.$$eval("#name, #settings input, #stdin", (all) =>
    all.map((it) => (it.type === "checkbox" ? it.checked : it.value)),
  );

test("work survives a reload, an exercise and a link", async () => {
  await tab.type("// mine");
  await page.fill("#ranks", "3");
  await tab.choose("exercise/01-hello");
  await tab.type("// my attempt");
  await tab.follow(fragment({ name: "welcome.c", source: "// theirs", exercise: "01-hello" }));
  await tab.type("// theirs, edited");
  await tab.saved();
  await tab.reload();
  assert.equal(await tab.source(), "// theirs, edited");
  await tab.choose("exercise/01-hello");
  assert.equal(await tab.source(), "// my attempt");
  await tab.choose("example/welcome.c");
  assert.deepEqual([await tab.source(), await page.inputValue("#ranks")], ["// mine", "3"]);
});

test("two tabs that edit one program keep both versions", async () => {
  const other = await Tab.open(context, url);
  await other.type("// from the other tab");
  await other.saved();
  await other.page.close();
  await tab.type("// from this tab");
  await tab.shows("#alert", "now a copy");
  await tab.reload();
  assert.equal(await tab.source(), "// from this tab");
  await tab.choose("example/welcome.c");
  assert.equal(await tab.source(), "// from the other tab");
  await page.click("#delete");
  await tab.shows(".cm-content", "Every rank runs this program");
});

test("version 1 of saved work opens", async () => {
  await page.evaluate(async () => {
    const opening = indexedDB.open("rmpi-playground /");
    await new Promise((resolve) => (opening.onsuccess = resolve));
    const store = opening.result.transaction("work", "readwrite").objectStore("work");
    const place = { version: 1, id: "program/old", changed: 1, solved: false };
    const settings = { ranks: 5, args: "a", stdin: "b", strict: true, seed: 9, trace: false };
    store.put(
      { ...place, ...settings, name: "old.c", source: "// old", exercise: null },
      "text/program/old",
    );
    store.put(
      { files: [{ name: "in", bytes: new Uint8Array(3) }], module: null },
      "attached/program/old",
    );
    await new Promise((resolve) => (store.transaction.oncomplete = resolve));
  });
  await tab.reload();
  await tab.choose("program/old");
  assert.deepEqual(await settingsOf(tab), ["5", "a", "9", true, false, "old.c", "b"]);
  assert.equal(await tab.source(), "// old");
  assert.match(await page.textContent("#files"), /^in 3 B/);
});

test("a version-1 link opens, is shared on whole, and runs nothing until Run", async () => {
  await tab.follow(VERSION_1);
  const friend = await Tab.open(browser, await tab.link());
  assert.deepEqual(await settingsOf(friend), ["1", "'<b>a b'", "7", true, false, "é.c", "s"]);
  assert.deepEqual([await friend.text("#status"), friend.page.workers()], ["Ready", []]);
  await friend.run();
  assert.deepEqual(await friend.lines(), ["0 <b>a b s f"]);
  await friend.page.close();
});

test("a bad link says what is wrong with it, and changes nothing", async () => {
  const before = await tab.source();
  for (const [bad, message] of [
    [VERSION_1.slice(0, -9), "cut short"],
    ["#v2=AAAA", "needs a newer playground"],
    [fragment({ ranks: 1e9 }), "its ranks is invalid"],
    [fragment({ source: " ".repeat(17e6) }), "more than 16 MB"],
    ["#exercise=<i>none", "no exercise <i>none"],
  ]) {
    await page.goto(url + bad);
    await tab.shows("#alert", message);
  }
  assert.equal(await tab.source(), before);
});

test("a join link shows where it leads, and connects only once the user agrees", async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy())).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${server.address().port}`;

  await tab.follow(fragment({ join: { relay: `ws://localhost@${address}` } }));
  await page.click("#join-agree");
  assert.match(await tab.text("#joining[open] #join-summary"), /with no user/);
  await page.click("#join-cancel");

  const offer = { relay: `ws://${address}`, job: "<b>j", nodes: 2 };
  await tab.follow(fragment({ source: program(""), args: "x", join: offer }));
  await tab.shows(
    "#join-summary",
    `connect to ws://${address}/ and run main.c x as one of the 2 nodes of the job <b>j`,
  );
  await page.keyboard.press("Enter");
  await page.waitForSelector("#joining", { state: "hidden" });
  assert.match(await tab.run(), /4 ranks finished/);
  assert.equal(connections, 0);

  await page.click("#relay");
  await page.press("#join-job", "Enter");
  await tab.shows("#report", address);
  assert.notEqual(connections, 0);
});

const native = (cwd, ...args) =>
  promisify(execFile)(COMMAND, ["run", "--relay", relay, ...args], { cwd, timeout: 300_000 });

test("a tab helps a native master to draw the Mandelbrot set", async () => {
  const folder = folderWith();
  execute(folder, COMMAND, "cc", join(root, "examples/c/mandelbrot.c"), "-o", "m.wasm");
  const master = native(folder, "--dir", ".", "m.wasm", "master");
  const source = read(root, "examples/c/mandelbrot.c");
  await tab.follow(fragment({ source, ranks: 4, args: "helper", join: { relay } }));
  await page.click("#join-agree");
  assert.match((await master).stdout, /A helper has joined[^]*mean shade/);
  await tab.shows("#status", "4 ranks finished");
  assert.equal(readFileSync(join(folder, "mandelbrot.pgm")).length, 15 + 600 * 400);
});

test("two tabs and a native node make one job from a link and its module", async () => {
  const sum = `MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
printf("%d\\n", rank);`;
  await tab.follow(fragment({ source: program(sum) }));
  const folder = folderWith({ "main.wasm": (await tab.download("#get-module")).bytes });
  await page.click("#relay");
  for (const [name, value] of Object.entries({ relay, job: "sum", nodes: "3", ranks: "3" })) {
    await page.fill(`#join-${name}`, value);
  }
  const friend = await Tab.open(browser, await tab.link("#join-link"));
  await page.click("#relay");
  for (const it of [tab, friend]) await it.page.click("#join-agree");
  await tab.shows("#status", "once all 3 nodes are there");
  const { stdout } = await native(folder, "-n", "3", "--nodes", "3", "--job", "sum", "main.wasm");
  assert.equal(stdout, "3\n");
  for (const it of [tab, friend]) await it.shows(".line samp", /^3$/);
});
