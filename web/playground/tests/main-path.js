// A student's main path, in a browser that `firefox.js` or `webkit.js` drives.

import assert from "node:assert/strict";
import { test } from "node:test";

import { fragment, program, read, root, until } from "./support.js";

/** A user's actions on the playground at `url`. */
export function actionsIn(browser, url) {
  const textsInPage = (selector) =>
    Array.from(document.querySelectorAll(selector), (it) => it.textContent);
  const texts = (selector) => browser.evaluate(textsInPage, selector);
  const appears = (selector) =>
    until(() => browser.evaluate((it) => !!document.querySelector(it), selector));

  async function open(fragment) {
    await browser.goTo("about:blank");
    await browser.goTo(url + fragment);
    await appears("body:not([inert])");
  }

  /** Presses a button that starts a job, and waits for the end of that. */
  async function press(button) {
    await browser.click(button);
    await appears("#stop:disabled");
  }

  async function run(link) {
    await open(fragment(link));
    await press("#run");
  }

  return { open, press, run, texts };
}

/** `crashPlace` matches the report of a crash on line 11. */
export function testMainPath(browser, url, crashPlace) {
  const { open, press, run, texts } = actionsIn(browser, url);

  test("C compiles and runs, and its traffic shows", async () => {
    const source = program(`MPI_Bcast(&rank, 1, MPI_INT, 1, MPI_COMM_WORLD);
printf("%d %zu\\n", rank, sizeof(long));`);
    await run({ source, ranks: 2 });
    assert.deepEqual(await texts(".line samp"), ["1 8", "1 8"]);
    assert.deepEqual(await texts("#matrix td"), ["", "", "4 B", ""]);
  });

  test("a deadlock and a crash name their places", async () => {
    await run({ source: program("MPI_Ssend(0, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD);"), ranks: 2 });
    assert.match(String(await texts("#report")), /deadlock[^]*main\.c:10/i);
    await run({ source: program("\n*(volatile int *)0 = 1;"), ranks: 1 });
    assert.match(String(await texts("#report")), crashPlace);
  });

  test("Python runs", async () => {
    const source = "from mpi4py import MPI\nprint(MPI.COMM_WORLD.allreduce(3))";
    await run({ name: "sum.py", source, ranks: 2 });
    assert.deepEqual(await texts(".line samp"), ["6", "6"]);
  });

  test("an exercise is checked, and its answer is there on the next visit", async () => {
    const check = async () => {
      await press("#check");
      return String(await texts("#verdict"));
    };
    await open("#exercise=01-hello");
    assert.doesNotMatch(await check(), /Solved/);
    await browser.click(".cm-content");
    const replace = (text) => {
      getSelection().selectAllChildren(document.activeElement);
      document.execCommand("insertText", false, text);
    };
    await browser.evaluate(replace, read(root, "exercises/01-hello/solution.c"));
    assert.match(await check(), /Solved/);
    await until(async () => String(await texts("#saved")) === "Saved");
    await open("#exercise=01-hello");
    assert.match(await check(), /Solved/);
  });

  test("an abort and an MPI error name their lines", async () => {
    for (const call of [
      "MPI_Abort(MPI_COMM_WORLD, 3);",
      "MPI_Send(0, 0, MPI_INT, 9, 0, MPI_COMM_WORLD);",
    ]) {
      await run({ source: program(`MPI_Barrier(MPI_COMM_WORLD);\n${call}`), ranks: 1 });
      assert.match(String(await texts("#report")), /in main at main\.c:11/);
    }
  });

  test("C++ runs with exceptions and threads", async () => {
    const source = program(`int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
sum += 2;
try { throw sum; } catch (int caught) { printf("%d\\n", caught); }`);
    await run({ name: "main.cpp", source, ranks: 2 });
    assert.deepEqual(await texts(".line samp"), ["6", "6"]);
  });

  for (const ranks of [3, 101])
    test(`${ranks} ranks pass data of every size and shape`, async () => {
      await run({ source: read(root, "web/playground/tests/copies.c"), ranks });
      assert.deepEqual(await texts(".line samp"), [`${ranks} ranks agree`]);
    });
}
