// Simulated runs, and the Scaling view.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { fragment, launchChromium, listen, program, read, root, Tab } from "./support.js";

const url = await listen("playground");
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);

/** Rank 0 sleeps for a second. Then all share 8 s, of which the last rank has a millisecond more. */
const AMDAHL = `#include <unistd.h>\n${program(`if (rank == 0) sleep(1);
MPI_Barrier(MPI_COMM_WORLD);
usleep(8000000 / size + 1000 * (rank == size - 1));`)}`;

const rows = () =>
  tab.page.$$eval("#scaling tr:has(td)", (all) => all.map((it) => it.innerText.trim().split("\t")));

/** The lanes that the critical path is in, at these shares of the canvas's width. */
function lanesOfPath(lanes, shares) {
  const find = ([lanes, shares]) => {
    const canvas = document.getElementById("canvas");
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const laneHeight = Math.min(4 * rem, (canvas.height - 1.6 * rem - 2) / lanes);
    return shares.map((share) => {
      const { data } = canvas
        .getContext("2d")
        .getImageData(share * canvas.width, 0, 1, canvas.height);
      const y = new Uint32Array(data.buffer).indexOf(0xff3b38e5);
      return Math.floor((y - 1.6 * rem) / laneHeight);
    });
  };
  return tab.page.evaluate(find, [lanes, shares]);
}

test("a run on a cluster takes modelled time, and the choice is kept", async () => {
  await tab.follow(fragment({ source: AMDAHL, ranks: 4 }));
  await tab.page.selectOption("#cluster", "internet");
  assert.match(await tab.run(), /4 ranks finished in 3.\d+ s of simulated time/);
  await tab.saved();
  await tab.reload();
  assert.equal(await tab.page.inputValue("#cluster"), "internet");
});

test("Scale plots the series, and a point opens its timeline with the critical path", async () => {
  await tab.follow(fragment({ source: AMDAHL, ranks: 6, cluster: "infiniband,cores=2" }));
  assert.equal(await tab.page.inputValue("#cluster"), "infiniband,cores=2");
  await tab.page.click("#scale");
  await tab.idle();
  assert.deepEqual(await rows(), [
    ["1 rank", "9 s", "1.00", "100%"],
    ["2 ranks", "5 s", "1.80", "90%"],
    ["4 ranks", "3 s", "3.00", "75%"],
    ["6 ranks", "2.33 s", "3.86", "64%"],
  ]);
  const shares = await tab.page.locator(".shares").nth(2).getAttribute("title");
  assert.equal(shares, "75% computing, 0% transferring, 25% waiting");
  await tab.page.locator("#scaling circle").nth(2).click();
  await tab.shows("#legend", /critical path.*12 calls/);
  assert.deepEqual(await lanesOfPath(4, [0.25, 0.75]), [0, 3]);
});

test("without a cluster the series is real, and it stops at a failure", async () => {
  const source = program("if (size == 4) MPI_Abort(MPI_COMM_WORLD, 3);");
  await tab.follow(fragment({ source, ranks: 8 }));
  await tab.page.click("#scale");
  await tab.idle();
  assert.deepEqual(
    (await rows()).map(([ranks]) => ranks),
    ["1 rank", "2 ranks"],
  );
  assert.match(await tab.text("#scaling"), /this device's few cores/);
  assert.equal(await tab.text("#status"), "Failed with status 3");
});

test("a bad cluster names its key", async () => {
  await tab.follow(fragment({ source: program(""), cluster: "latency=soon" }));
  assert.equal(await tab.run(), "Could not start");
  assert.match(await tab.text("#report"), /^latency cannot be "soon": give a time.* such as 50us$/);
});

test("Check says how efficient a program is that is right but too slow", async () => {
  await tab.choose("exercise/15-amdahl");
  assert.equal(await tab.page.inputValue("#cluster"), "infiniband");
  await tab.type(read(root, "exercises/15-amdahl/starter.c"));
  assert.match(await tab.check(), /simulated run on 16 ranks.*efficiency is 3\d%, and must be 90%/);
});
