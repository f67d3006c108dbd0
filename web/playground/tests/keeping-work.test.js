// The ways in which a student could lose work.

import assert from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { folderWith, launchChromium, listen, program, Tab } from "./support.js";

const settings = (number, args) => `title = "Count"
sources = ["count.h"]
files = { "given.h" = "#define N ${number}" }
[[check]]
ranks = 1
args = "${args}"
output = "${number} ${args}"`;
const SOLUTION = `#include "given.h"\n#include "count.h"\n${program("printf(FORMAT, N, argv[1]);")}`;
const course = folderWith({
  "1-count/exercise.toml": settings(1, "a"),
  "1-count/task.md": "",
  "1-count/starter.c": "// the starter",
  "1-count/count.h": '#define FORMAT "%d %s"',
});

const url = await listen("playground", "--exercises", course);
const browser = await launchChromium();
after(() => browser.close());
const context = await browser.newContext();
const tab = await Tab.open(context, url);
const { page } = tab;

const shown = () => tab.text(".cm-content");
const mine = () => page.$$eval("[label='My programs'] option", (all) => all.map((it) => it.value));

test("Start again and Revert keep what they replace", async () => {
  for (const button of ["#restart", "#delete"]) {
    await tab.choose("exercise/1-count");
    await tab.type(`// before ${button}`);
    await tab.saved();
    await page.click(button);
    await tab.shows(".cm-content", "the starter");
    await tab.reload();
    await tab.choose((await mine())[0]);
    assert.equal(await shown(), `// before ${button}`);
  }
});

test("a reload right after a key loses neither text nor name", async () => {
  await tab.opening(() => page.click("#new"));
  const programs = await mine();
  // A transaction that never ends holds up every write until the page has gone.
  await page.evaluate(async () => {
    const opening = indexedDB.open("rmpi-playground /");
    await new Promise((resolve) => (opening.onsuccess = resolve));
    const store = opening.result.transaction("work", "readwrite").objectStore("work");
    const spin = () => (store.get("").onsuccess = spin);
    spin();
  });
  await tab.type("// the last keys");
  await page.focus("#name");
  await page.keyboard.press("Control+a");
  await page.keyboard.type("late.c");
  await tab.reload();
  assert.deepEqual([await shown(), await page.inputValue("#name")], ["// the last keys", "late.c"]);
  assert.deepEqual(await mine(), programs);
});

test("with a full quota, the page opens and runs programs, and says that it cannot save", async () => {
  const full = await browser.newContext();
  const session = await full.newCDPSession(await full.newPage());
  await session.send("Storage.overrideQuotaForOrigin", {
    origin: new URL(url).origin,
    quotaSize: 1,
  });
  const tab = await Tab.open(full, url);
  await tab.type(program('puts("here");'));
  await tab.shows("#alert", "not saved: The browser has no more room");
  assert.match(await tab.run(), /finished/);
  await full.close();
});

test("when saving fails, work stays in the tab, and is saved once there is room", async () => {
  await tab.choose("example/ring.c");
  await page.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    window.makeRoom = () => (IDBObjectStore.prototype.put = put);
    IDBObjectStore.prototype.put = function (...args) {
      put.apply(this, args).onsuccess = () =>
        args[1].startsWith("text/") && this.transaction.abort();
    };
  });
  await tab.type("// no room");
  await tab.shows("#alert", "not saved");
  await tab.choose("example/pi.c");
  await tab.choose("example/ring.c");
  assert.equal(await shown(), "// no room");

  await page.evaluate(() => window.makeRoom());
  await tab.choose("example/pi.c");
  await tab.type("// room again");
  await tab.saved();
  await tab.reload();
  await tab.choose("example/ring.c");
  assert.equal(await shown(), "// no room");
});

test("an exercise that is solved beside a second tab is ticked, and an edit ends its verdict", async () => {
  await tab.choose("exercise/1-count");
  const other = await Tab.open(context, `${url}#exercise=1-count`);
  await other.type("// a first try");
  await other.saved();
  await other.page.close();
  await tab.type(SOLUTION);
  assert.match(await tab.check(), /^✓ Solved/);
  await tab.shows("#library", "Count ✓");
  await tab.type(SOLUTION.replace("N, ", "N + 1, "));
  assert.equal(await tab.text("#verdict"), "");
  assert.match(await tab.check(), /^Not yet/);
  assert.equal(await page.getAttribute("#status", "class"), "bad");
});

test("work follows an exercise whose files, arguments and folder change", async () => {
  await tab.choose("exercise/1-count");
  await tab.type(SOLUTION);
  await tab.saved();
  writeFileSync(join(course, "1-count/exercise.toml"), settings(2, "b"));
  renameSync(join(course, "1-count"), join(course, "5-numbers"));
  await tab.reload();
  assert.equal(await page.inputValue("#library"), "exercise/5-numbers");
  await tab.run();
  assert.deepEqual(await tab.lines(), ["0 2 b"]);
  assert.match(await tab.check(), /^✓ Solved/);
});
