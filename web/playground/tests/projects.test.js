// Programs of several sources, and what leads from a run's results to their lines.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";

import { fragment, launchChromium, listen, program, Tab } from "./support.js";

const url = await listen("playground");
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);
const { page } = tab;

const PROJECT = {
  "grid.h": '#ifdef __cplusplus\nextern "C"\n#endif\nint cells(void);\nint offset(void);\n',
  "grid.cpp": '#include "grid.h"\nint cells() { return *new int(40); }\n',
  "offset.c": "int offset(void) { int new = 2; return new; }\n",
  "run.c": `#include "grid.h"\n${program('printf("%d %c\\n", cells() + offset(), fgetc(fopen("data/in", "r")));')}`,
  "data/in": "x",
};
const tabs = () => page.$$eval("#tabs .tab", (all) => all.map((it) => it.textContent).sort());
const activeLine = () => tab.text(".cm-activeLine");

test("a zip of C and C++ opens as a project, runs, is shared and saved, and goes out whole", async () => {
  const entries = Object.entries(PROJECT).map(([name, text]) => [`lab 1/${name}`, strToU8(text)]);
  const zip = zipSync({ ...Object.fromEntries(entries), "__MACOSX/._run.c": strToU8("") });
  await tab.opening(() => tab.drop({ "lab.zip": zip }));
  await page.fill("#ranks", "1");
  await tab.reload();
  assert.deepEqual(
    [await page.inputValue("#name"), await tabs()],
    ["run.c", ["grid.cpp", "grid.h", "offset.c"]],
  );

  const friend = await Tab.open(browser, await tab.link());
  await friend.run();
  assert.deepEqual(await friend.lines(), ["0 42 x"]);
  const { name, bytes } = await friend.download("#get-source");
  const files = Object.entries(unzipSync(bytes)).map(([path, it]) => [path, strFromU8(it)]);
  assert.deepEqual([name, Object.fromEntries(files)], ["run.zip", PROJECT]);
  await friend.page.close();
});

test("a file is added, renamed and removed, and an error opens its tab", async () => {
  await tab.follow(fragment({ source: `#include "mine.h"\n${program("")}`, ranks: 1 }));
  await page.click("#add-source");
  await page.keyboard.type("mine.h");
  await tab.type("\nint broken = ;");
  await page.click(".tab:text('main.c')");
  assert.equal(await tab.run(), "It does not compile");
  assert.equal(await page.inputValue("#name"), "mine.h");
  assert.deepEqual(await tab.marks(), [["int broken = ;", "expected expression"]]);

  await page.click("#remove-source");
  await tab.shows("#alert", "kept under");
  assert.deepEqual([await page.inputValue("#name"), await tabs()], ["main.c", []]);
});

test("a report's link leads into a header, and follows its line through edits", async () => {
  const text = "void stop(void) {\nMPI_Abort(MPI_COMM_WORLD, 0);\n}";
  const source = program("stop();").replace("\n\n", '\n#include "stop.h"\n');
  await tab.follow(fragment({ source, sources: [{ name: "stop.h", text }], ranks: 1 }));
  assert.equal(await tab.run(), "Failed with status 0");
  await page.click(".tab:text('main.c')");
  await page.focus(".cm-content");
  await page.keyboard.press("Control+Home");
  await page.keyboard.insertText("\n\n\n");
  await page.click("#report .place:text('stop.h:2')");
  assert.equal(await activeLine(), "MPI_Abort(MPI_COMM_WORLD, 0);");
  await page.click("#report .place:text('main.c:10')");
  assert.equal(await activeLine(), "stop();");
});

test("a script imports the module in another tab", async () => {
  await tab.opening(() =>
    tab.drop({ "a.py": "N = 7", "b.py": 'import a\nif __name__ == "__main__": print(a.N)' }),
  );
  await tab.run();
  assert.deepEqual(await tab.lines(), ["0 7"]);
});

test("a source that is not UTF-8, and a false zip, are refused by name", async () => {
  await tab.drop({ "old.c": [47, 47, 0xe9] });
  await tab.shows("#alert", "old.c is not UTF-8");
  await tab.drop({ "false.zip": "text" });
  await tab.shows("#alert", "false.zip is not a zip");
});

test("after a click in the timeline, a key zooms and is not typed", async () => {
  await tab.runBody(
    "for (double end = MPI_Wtime() + 0.2 * rank; MPI_Wtime() < end;);\nMPI_Barrier(MPI_COMM_WORLD);",
    { ranks: 2 },
  );
  const [before, box] = [await tab.source(), await page.locator("#canvas").boundingBox()];
  await page.mouse.click(box.x + box.width * 0.7, box.y + 50);
  assert.equal(await activeLine(), "MPI_Barrier(MPI_COMM_WORLD);");
  await page.keyboard.press("+");
  assert.equal(await tab.source(), before);
});

test("the output is shown as a terminal would, with advice that fits the page", async () => {
  await tab.runBody('getchar(); printf("10%%\\r\\033[31m<b>done\\033[0m\\033[K!\\n");', {
    ranks: 1,
  });
  assert.deepEqual(await tab.lines(), ["0 <b>done!"]);
  assert.equal(await tab.text(".line samp span[style*=color]"), "<b>done");
  assert.match(await tab.text("#report"), /Type it in the Input tab/);

  const send = "MPI_Send(0, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);";
  await tab.runBody(send, { ranks: 2, strict: true });
  assert.match(await tab.text("#report"), /This was a strict run/);
  await tab.runBody("volatile char big[1 << 24]; big[rank] = 1;", { ranks: 1 });
  assert.match(await tab.text("#report"), /stack overflow.*make them static/);
  const source =
    "volatile int x; void down(int n) { if (n) down(n - 1); x = n; } int main() { down(1e6); }";
  await tab.follow(fragment({ source, ranks: 1 }));
  await tab.run();
  assert.match(await tab.text("#report"), /A browser allows a rank only/);
});

test("a picture below much output comes into view, and the traffic of 48 ranks fits", async () => {
  const body = `for (int i = 0; i < 20; i++) puts("line");
if (rank == 0) fputs("P1 1 1 1", fopen("a.pbm", "w"));
MPI_Sendrecv_replace(&argc, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, 0);`;
  await tab.runBody(body, { ranks: 48 });
  await page.click("#matrix-tab");
  for (const [inner, outer] of [
    ["#written canvas", "#output"],
    ["#matrix table", "#matrix"],
  ]) {
    const [part, whole] = [
      await page.locator(inner).boundingBox(),
      await page.locator(outer).boundingBox(),
    ];
    assert.ok(part.y >= whole.y && part.y + part.height <= whole.y + whole.height, inner);
    assert.ok(part.width <= whole.width, inner);
  }
});

test("a browser that cannot run ranks says so at once, and fetches no compiler", async () => {
  const context = await browser.newContext();
  await context.addInitScript(() => {
    WebAssembly.validate = (bytes) => !bytes.includes(123);
  });
  const unfit = await Tab.open(context, url);
  assert.match(await unfit.text("#alert"), /lacks SIMD/);
  assert.equal(await unfit.run(), "Could not start");
  assert.deepEqual(unfit.page.workers(), []);
  await context.close();
});
