// Editing, compiling, running and what is shown of a run. All tests share one tab.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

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

const url = await listen("playground");
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);
const { page } = tab;

test("the first Run loads the compiler, and shows 8 ranks at work", async () => {
  assert.deepEqual(page.workers(), []);
  await page.click("#run");
  await page.waitForSelector("#progress");
  await tab.idle();
  assert.match(await tab.text("#status"), /8 ranks finished/);
  const lines = await tab.lines();
  assert.deepEqual([lines.length, lines[0]], [8, "0 All 8 ranks know the sum: 36"]);

  const colours = (selector, property) =>
    page.$$eval(
      selector,
      (all, it) => all.map((one) => getComputedStyle(one)[it]).sort(),
      property,
    );
  const merged = await colours(".line .chip", "backgroundColor");
  assert.equal(new Set(merged).size, 8);
  await page.check("#by-rank");
  assert.match(await tab.text("#lines section:nth-child(5)"), /Rank 4\s+I gave 26 to rank 0/);
  assert.deepEqual(await colours("#lines h3", "color"), merged);
  await page.uncheck("#by-rank");
});

test("120 ranks run again and again, and the compiler makes room for them", async () => {
  await tab.follow(fragment({ source: read(root, "web/playground/tests/copies.c"), ranks: 120 }));
  for (let count = 0; count < 3; count++) {
    assert.match(await tab.run(), /120 ranks finished/);
    assert.deepEqual(await tab.lines(), ["0 120 ranks agree"]);
  }
  assert.ok(!page.workers().some((it) => it.url().endsWith("compiler.js")));
  assert.match(await tab.runBody("", { ranks: 1 }), /1 rank finished/);
});

test("MPI names are completed, and a call shows its signature", async () => {
  await tab.type("MPI_Allre");
  await page.keyboard.type("d");
  await tab.shows(".cm-tooltip-autocomplete [aria-selected]", /^MPI_Allreduce$/);
  await page.click(".cm-tooltip-autocomplete [aria-selected]");
  await page.keyboard.type("(f(1, 2), &b, ");
  assert.match(await tab.text("#signature"), /^MPI_Allreduce\(const void \*sendbuf, /);
  assert.equal(await tab.text("#signature b"), "int count");
  await page.keyboard.type("1, MPI_DOUB");
  await tab.shows(".cm-tooltip-autocomplete li", /^MPI_DOUBLE$/);
});

test("errors of the compiler and the linker stand on their lines", async () => {
  assert.equal(await tab.runBody('puts("été"); rnak++;'), "It does not compile");
  const [[line, note], ...others] = await tab.marks();
  assert.deepEqual([line, others], ['puts("été"); rnak++;', []]);
  assert.match(note, /undeclared identifier 'rnak'/);
  assert.equal(await tab.text(".cm-lintRange-error"), "rnak");
  await page.click("#log button:text('main.c:10')");
  assert.equal(await tab.text(".cm-activeLine"), line);

  await tab.type(program("void absent(void); absent();"));
  await page.waitForSelector("[data-note='undefined symbol: absent']");
});

test("what gcc takes compiles and runs, and so do OpenMP and exceptions", async () => {
  const old = `#include <setjmp.h>
main() {
  jmp_buf back;
  int level = 0;
  srand(time(0)), srand(1);
  if (!setjmp(back)) longjmp(back, 1);
#pragma omp parallel
  level = omp_get_level();
  show(rand(), level);
}
void show(int a, int b) { printf("%d %d\\n", a, b); }`;
  const caught = `#include <stdio.h>
#include <string>
int main() { try { std::stoi("x"); } catch (std::exception &e) { puts(e.what()); } }`;
  // More functions come too late than clang reports in one run.
  const names = Array.from({ length: 25 }, (_, index) => `step${index}`);
  const early = `int n;
main() { ${names.map((name) => `${name}();`).join(" ")} printf("%d\\n", n); }
${names.map((name) => `void ${name}() { n++; }`).join("\n")}`;
  for (const [name, source, line] of [
    ["early.c", early, "0 25"],
    ["caught.cpp", caught, "0 stoi: no conversion"],
    ["main.c", old, "0 1804289383 1"],
  ]) {
    await tab.opening(() => tab.drop({ [name]: source }));
    assert.match(await tab.run(), /finished/);
    assert.equal((await tab.lines()).sort()[0], line);
  }
});

test("a source with a BOM, CRLF and accents compiles as a clean one does", async () => {
  const clean = program('#define GREET \\\n puts("héllo")\nGREET;');
  const modules = [];
  for (const source of [clean, `\uFEFF${clean.replaceAll("\n", "\r\n")}`]) {
    await tab.opening(() => tab.drop({ "mon été.c": source }));
    assert.equal(await tab.source(), clean);
    modules.push(await tab.download("#get-module"));
  }
  assert.deepEqual(modules[0], modules[1]);
  assert.equal(modules[0].name, "mon été.wasm");
  const folder = folderWith({ "a.wasm": modules[0].bytes });
  assert.equal(execute(folder, COMMAND, "run", "-n", "2", "a.wasm"), "héllo\nhéllo");
});

test("a dropped module runs, and a false one is refused", async () => {
  const folder = folderWith();
  execute(folder, COMMAND, "cc", join(root, "examples/c/pi.c"), "-o", "pi.wasm");
  await tab.opening(() => tab.drop({ "pi.wasm": readFileSync(join(folder, "pi.wasm")) }));
  await tab.reload();
  assert.match(await tab.run(), /finished/);
  assert.match(await tab.text("#lines"), /3\.14159/);
  execute(folder, COMMAND, "cc", join(root, "examples/c/hello.c"));
  await tab.opening(() => tab.drop({ "a.out": readFileSync(join(folder, "a.out")) }));
  assert.match(await tab.run(), /finished/);
  assert.match(await tab.text("#lines"), /Hello from rank 0/);
  await tab.opening(() => tab.drop({ "text.wasm": "no module" }));
  assert.equal(await tab.run(), "Could not start");
  assert.match(await tab.text("#report"), /text\.wasm/);
});

test("a Fortran module runs, and its source is answered with how to build one", async () => {
  const [folder, source] = [folderWith(), join(root, "examples/fortran/pi.f90")];
  await tab.drop({ "pi.f90": readFileSync(source) });
  await tab.shows("#alert-text", "rmpi-wasm fortran -o app.wasm pi.f90");
  execute(folder, COMMAND, "fortran", source, "-o", "app.wasm");
  await tab.opening(() => tab.drop({ "app.wasm": readFileSync(join(folder, "app.wasm")) }));
  assert.match(await tab.run(), /finished/);
  assert.match(await tab.text("#lines"), /3\.14159/);
});

test("C++ gets its arguments, input, files and headers, and its output stays text", async () => {
  await tab.opening(() => page.click("#new"));
  await page.fill("#name", "io.cpp");
  await tab.type(
    `#include <fstream>\n#include <iostream>\n#include "my.h"\n${program(`std::string typed, stored;
std::cin >> typed;
std::ifstream("é.txt") >> stored;
std::cout << argv[1] << '|' << argv[2] << '|' << typed << '|' << stored << '|' << MINE << '\\n';`)}`,
  );
  await tab.drop({ "é.txt": "stored", "my.h": "#define MINE 7" });
  await tab.shows("#input-tab", "Input (1)");
  assert.equal(await page.inputValue("#name"), "my.h");
  await page.fill("#stdin", "typed");
  await page.fill("#ranks", "2");
  await page.fill("#args", `"<img src=x>" b`);
  await tab.run();
  assert.deepEqual(await tab.lines(), [
    "0 <img src=x>|b|typed|stored|7",
    "1 <img src=x>|b||stored|7",
  ]);
});

test("written files can be downloaded, and pictures are shown", async () => {
  const pictures = {
    "1.pbm": ["P1 2 1 10", [0, 0, 0]],
    "2.pgm": ["P2\n# 9 9\n2 1\n5\n1 5\n", [51, 51, 51]],
    "3.ppm": ["P3 2 1 255 1 2 3 255 255 255", [1, 2, 3]],
    "4.pbm": ["P4 2 1 \\200", [0, 0, 0]],
    "5.pgm": ["P5 2 1 65535 \\12\\12\\377\\377", [10, 10, 10]],
    "6.ppm": ["P6 2 1 255 abc\\377\\377\\377", [97, 98, 99]],
    "7.pgm": ["P5 9999 9999 255 cut short"],
    "8.svg": ["<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"],
  };
  const writes = Object.entries(pictures).map(
    ([name, [text]]) => `fputs("${text.replaceAll("\n", "\\n")}", fopen("${name}", "w"));`,
  );
  await tab.runBody(writes.join("\n"), { ranks: 1 });
  const pixels = await page.$$eval("#written canvas", (all) =>
    all.map((it) => [it.ariaLabel, [...it.getContext("2d").getImageData(0, 0, 2, 1).data]]),
  );
  const wanted = Object.entries(pictures)
    .slice(0, 6)
    .map(([name, [, first]]) => [name, [...first, 255, 255, 255, 255, 255]]);
  assert.deepEqual(pixels.sort(), wanted);
  await page.waitForFunction(() => document.querySelector("#written img").naturalWidth === 7);
  const { name, bytes } = await tab.download("#written button:has-text('7.pgm')");
  assert.deepEqual([name, String(bytes)], ["7.pgm", pictures["7.pgm"][0]]);
});

test("Stop ends an endless loop and an endless flood, and the next Run works", async () => {
  for (const [body, selector, text] of [
    ["for (volatile int i = 0;; i = 1);", "#status", "Running"],
    ['for (;;) puts("flood");', "#dropped", "earlier lines"],
  ]) {
    await tab.follow(fragment({ source: program(body), ranks: 2 }));
    await page.click("#run");
    await tab.shows(selector, text);
    await page.click("#stop");
    await tab.idle();
    assert.equal(await tab.text("#status"), "Stopped");
  }
  assert.equal(await page.locator(".line").count(), 2000);
  assert.match(await tab.runBody(""), /finished/);
});

test("Stop ends an endless compilation", async () => {
  const source = `#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n`;
  await tab.follow(fragment({ source }));
  await page.click("#run");
  await tab.shows("#status", "Compiling");
  await page.click("#stop");
  assert.match(await tab.runBody(""), /finished/);
});

test("a deadlock is drawn as its cycle, and its line is marked", async () => {
  const source = read(root, "exercises/04-find-the-deadlock/starter.c");
  await tab.follow(fragment({ source, ranks: 3, name: "blocage é.c" }));
  assert.equal(await tab.run(), "Deadlock");
  assert.match(await tab.text("#deadlock h2"), /0 → 2 → 1 → 0/);
  assert.equal(await page.locator("#deadlock path.cycle").count(), 3);
  const [[line, note]] = await tab.marks();
  assert.match(line, /MPI_Recv\(&theirs/);
  assert.match(note, /ranks 0, 1, 2 wait in MPI_Recv/);
  await page.click("#deadlock .place");
  assert.equal(await tab.text(".cm-activeLine"), line);
});

test("Strict finds a write past a block, and marks it and the allocation", async () => {
  const lines = ["int *volatile values = malloc(8);", "values[2] = rank;"];
  const body = ["void *malloc(unsigned long);", ...lines].join("\n");
  assert.match(await tab.runBody(body, { ranks: 2 }), /finished/);
  assert.match(await tab.runBody(body, { ranks: 2, strict: true }), /^Failed/);
  assert.match(await tab.text("#report"), /past the end of a block of 8 bytes/);
  assert.deepEqual(
    (await tab.marks()).map(([line]) => line),
    lines,
  );
});

test("a Python script has highlighting, completion, modules and marks", async () => {
  const source = "from mpi4py import MPI\nimport helper\ncomm = MPI.COMM_WORLD\ncomm.Barrier()\n";
  await tab.follow(
    fragment({ name: "é.py", source: source + "print(helper.half(comm.rank + 2))\n", ranks: 2 }),
  );
  await tab.shows(".tok-keyword", "from");
  await page.setInputFiles("#add-file", {
    name: "helper.py",
    mimeType: "text/plain",
    buffer: Buffer.from("def half(n):\n    return n / 2\n"),
  });
  await tab.shows("#input-tab", "(1)");
  assert.match(await tab.run(), /2 ranks finished/);
  assert.deepEqual(await tab.lines(), ["0 1.0", "1 1.5"]);

  for (const faulty of ["print(1 / comm.rank)", "print(1 +)"]) {
    await tab.type(source + faulty);
    assert.match(await tab.run(), /^Failed/);
    assert.equal((await tab.marks())[0][0], faulty);
  }
  await page.keyboard.type("\ncomm.Allga");
  await tab.shows(".cm-tooltip-autocomplete", "Allgather(sendbuf, recvbuf)");
});

test("a failing call is marked", async () => {
  const call = "MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);";
  assert.match(await tab.runBody(call, { ranks: 1 }), /^Failed/);
  assert.equal((await tab.marks())[0][0], call);
  assert.match(await tab.text("#report"), /99/);
});

test("Strict finds a program that works by luck, and a seed repeats an order", async () => {
  await tab.runBody(
    `MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
MPI_Recv(&size, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);`,
    { ranks: 2 },
  );
  assert.match(await tab.text("#status"), /finished/);
  await page.check("#strict");
  assert.equal(await tab.run(), "Deadlock");

  await tab.follow(fragment({ source: read(root, "exercises/08-race/starter.c"), ranks: 6 }));
  const orders = [];
  for (const seed of ["1", "2", "1"]) {
    await page.fill("#seed", seed);
    await tab.run();
    orders.push(await tab.text("#lines"));
  }
  assert.equal(orders[0], orders[2]);
  assert.notEqual(orders[0], orders[1]);
});

test("the timeline leads to lines, zooms and pans, and the matrix counts bytes", async () => {
  const receive = "else MPI_Recv(data, 3, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);";
  await tab.runBody(
    `int data[10] = {0}, usleep(unsigned);
MPI_Win win;
MPI_Win_create(data, sizeof data, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
MPI_Win_fence(0, win);
if (rank == 0) MPI_Get(data, 10, MPI_INT, 1, 0, 10, MPI_INT, win);
MPI_Win_fence(0, win);
if (rank == 0) usleep(3000000), MPI_Send(data, 3, MPI_INT, 1, 5, MPI_COMM_WORLD);
${receive}
MPI_Win_free(&win);`,
    { ranks: 2 },
  );
  await page.click("#timeline-tab");
  const { x, y, width } = await page.locator("#canvas").boundingBox();
  const secondLane = [x + 0.8 * width, y + 114];
  await page.mouse.click(...secondLane);
  await tab.shows("#call", "Rank 1: MPI_Recv · line 17 · peer 0 · tag 5 · 12 B");
  assert.equal(await tab.text(".cm-activeLine"), receive);

  await page.focus("#canvas");
  for (const key of ["ArrowLeft", "Enter"]) await page.keyboard.press(key);
  await tab.shows("#call", "Rank 1: MPI_Win_fence · line 15");
  assert.equal(await tab.text(".cm-activeLine"), "MPI_Win_fence(0, win);");

  await page.mouse.wheel(0, -1200);
  await tab.shows("#legend", / ms in view/);
  const picture = () => page.$eval("#canvas", (it) => it.toDataURL());
  const before = await picture();
  await page.mouse.down();
  await page.mouse.move(x + 100, secondLane[1]);
  await page.mouse.up();
  await page.evaluate(() => new Promise(requestAnimationFrame));
  assert.notEqual(await picture(), before);
  assert.match(String((await tab.download("#get-trace")).bytes), /MPI_Get/);

  await page.focus("#timeline-tab");
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await page.locator("#matrix td").allInnerTexts(), ["", "12 B", "40 B", ""]);
});

test("the theme is remembered, and a tablet needs no sideways scrolling", async () => {
  const ground = () => page.$eval("html", (it) => getComputedStyle(it).backgroundColor);
  const light = await ground();
  await page.click("#theme");
  await tab.reload();
  assert.notEqual(await ground(), light);
  await page.setViewportSize({ width: 768, height: 1024 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 768);
});

test("a flushed line shows before it ends, and then stands once", async () => {
  const body = `unsigned sleep(unsigned);
printf("10%%\\r20%%"), fflush(stdout), sleep(rank ? 1000 : 1), puts("\\rdone");`;
  await tab.follow(fragment({ source: program(body), ranks: 2 }));
  await tab.page.keyboard.press("Control+Enter");
  for (const text of [/^20%$/, /^done$/]) await tab.shows(".line samp", text);
  await tab.page.waitForFunction(() => document.querySelectorAll(".line").length >= 2);
  assert.deepEqual(await tab.lines(), ["0 done", "1 20%"]);
  await tab.page.click("#stop");
  await tab.idle();
  assert.deepEqual(await tab.lines(), ["0 done", "1 20%"]);
});
