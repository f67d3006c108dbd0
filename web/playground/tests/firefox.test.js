// A student's main path, in Firefox.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launchFirefox, until } from "./firefox.js";
import { fragment, listen, program, read, root } from "./support.js";

const url = await listen("playground");
const firefox = await launchFirefox();
after(() => firefox.close());

const textsInPage = (selector) =>
  Array.from(document.querySelectorAll(selector), (it) => it.textContent);
const texts = (selector) => firefox.evaluate(textsInPage, selector);
const appears = (selector) =>
  until(() => firefox.evaluate((it) => !!document.querySelector(it), selector));

async function open(fragment) {
  await firefox.goTo("about:blank");
  await firefox.goTo(url + fragment);
  await appears("body:not([inert])");
}

/** Presses a button that starts a job, and waits for the end of that. */
async function press(button) {
  await firefox.click(button);
  await appears("#stop:disabled");
}

async function run(link) {
  await open(fragment(link));
  await press("#run");
}

test("C compiles and runs, and its traffic shows", async () => {
  const source = program(`MPI_Bcast(&rank, 1, MPI_INT, 1, MPI_COMM_WORLD);
printf("%d %zu\\n", rank, sizeof(long));`);
  await run({ source, ranks: 2 });
  assert.deepEqual(await texts(".line samp"), ["1 8", "1 8"]);
  assert.deepEqual(await texts("#matrix td"), ["", "", "4 B", ""]);
});

test("a deadlock and a crash name their lines", async () => {
  await run({ source: program("MPI_Ssend(0, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD);"), ranks: 2 });
  assert.match(String(await texts("#report")), /deadlock[^]*main\.c:10/i);
  await run({ source: program("\n*(volatile int *)0 = 1;"), ranks: 1 });
  assert.match(String(await texts("#report")), /main\.c:11/);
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
  await firefox.click(".cm-content");
  const replace = (text) => {
    getSelection().selectAllChildren(document.activeElement);
    document.execCommand("insertText", false, text);
  };
  await firefox.evaluate(replace, read(root, "exercises/01-hello/solution.c"));
  assert.match(await check(), /Solved/);
  await until(async () => String(await texts("#saved")) === "Saved");
  await open("#exercise=01-hello");
  assert.match(await check(), /Solved/);
});
