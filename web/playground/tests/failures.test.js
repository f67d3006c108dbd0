// Injecting failures.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { fragment, launchChromium, listen, program, read, root, Tab } from "./support.js";

const url = await listen("playground");
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);

const source = program(`MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
int passed = 0;
while (passed < 5 && MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS) passed++;
printf("passed %d\\n", passed);`);

test("Fail here kills a rank at the call that is chosen in the timeline", async () => {
  await tab.follow(fragment({ source, ranks: 2, seed: 1 }));
  assert.match(await tab.run(), /2 ranks finished/);
  assert.ok(await tab.page.isDisabled("#fail-here"));
  // The first key chooses rank 0's MPI_Init, and the others its third barrier.
  for (let step = 0; step < 4; step++) await tab.page.press("#canvas", "ArrowRight");
  await tab.page.click("#fail-here");
  await tab.shows("#status", "and lost 1 rank");
  assert.equal(await tab.page.inputValue("#kill"), "0@4");
  assert.match(await tab.text("#lines"), /passed 2/);
  assert.match(await tab.text("#report"), /killed at its call 4[^]*has lost rank 0/);
});

test("a link keeps its failures, and a bad one is explained", async () => {
  await tab.follow(fragment({ source, ranks: 3, survive: true, kill: "1@2, 2@2" }));
  assert.match(await tab.run(), /lost 2 ranks/);
  await tab.follow(fragment({ source, kill: "soon" }));
  assert.equal(await tab.run(), "Could not start");
  assert.match(await tab.text("#report"), /^"soon" is not RANK@CALL/);
});

test("the Mandelbrot example finishes when one of its two tabs closes", async () => {
  const relay = await listen("relay");
  const drawing = read(root, "examples/c/mandelbrot.c").replace(
    "int status = 0;\n",
    'int status = 0; puts("drawing"); fflush(stdout);\n',
  );
  const join = { relay, job: "draw", nodes: 2, ranks: 8 };
  const link = url + fragment({ source: drawing, args: "together", survive: true, join });
  const tabs = [await Tab.open(browser, link), await Tab.open(browser, link)];
  for (const it of tabs) await it.page.click("#join-agree");
  for (const it of tabs) await it.shows("#lines", "drawing");
  await tabs[0].page.close();
  await tabs[1].shows("#status", "and lost 4 ranks");
  assert.match(await tabs[1].text("#lines"), /a mean shade of 167\.1381/);
});
