// The built-in exercises, and a teacher's own.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import {
  COMMAND,
  execute,
  folderWith,
  launchChromium,
  listen,
  program,
  read,
  root,
  Tab,
} from "./support.js";

const asWindowsSaves = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const SUM = `int n, sum;
fscanf(fopen(argv[1], "r"), "%d", &n);
MPI_Allreduce(&n, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
printf("%d é\\n", sum);`;
const SETTINGS = `title = "Somme <b>é</b>"
uses = ["MPI_Reduce|MPI_Allreduce"]
avoids = ["MPI_Gather|MPI_Barrier"]
files = { "my data" = "21" }
[[check]]
ranks = 2
args = "'my data'"
output = """
42 é
42 é
"""
tolerance = 0.01
`;
const course = folderWith({
  "ma somme é/exercise.toml": asWindowsSaves(SETTINGS),
  "ma somme é/task.md": asWindowsSaves("# Add\n\nUse **all** of <img src=x> and <stdio.h>.\n"),
  "ma somme é/starter.c": asWindowsSaves(program("")),
  "ma somme é/solution.c": "// the secret",
  ".git/config": "",
});

const url = await listen("playground", "--exercises", course);
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);

const solutions = readdirSync(join(root, "exercises"), { recursive: true }).sort();
for (const solution of solutions.filter((it) => it.includes("/solution."))) {
  const id = solution.split("/")[0] + (solution.endsWith(".py") ? ".py" : "");
  test(`${id} rejects its starter and accepts its solution`, async () => {
    await tab.choose(`exercise/${id}`);
    assert.match(await tab.check(), /^Not yet: in a (strict|simulated) run/);
    await tab.type(read(root, "exercises", solution));
    assert.match(await tab.check(), /^✓ Solved/);
    assert.deepEqual(await tab.marks(), []);
    await tab.shows("#library:has(option:checked:text-matches('✓'))");
  });
}

test("a program that works only while sends are buffered is no solution", async () => {
  await tab.choose("exercise/04-find-the-deadlock");
  const starter = read(root, "exercises/04-find-the-deadlock/starter.c");
  await tab.type(starter.replace(/(.*MPI_Recv.*\n)(.*MPI_Send.*\n)/, "$2$1"));
  assert.match(await tab.run(), /5 ranks finished/);
  assert.match(await tab.check(), /it deadlocks/);
  await tab.page.click("#restart");
  assert.equal(await tab.source(), starter);
});

test("a teacher's exercise opens from a link, and is judged by its own rules, as by `grade`", async () => {
  await tab.page.goto(`${url}#exercise=${encodeURIComponent("ma somme é")}`);
  await tab.shows("#title", "Somme <b>é</b>");
  assert.equal(await tab.text("#task h1"), "Add");
  assert.equal(await tab.text("#task p"), "Use all of <img src=x> and <stdio.h>.");
  assert.equal(await tab.source(), program(""));
  for (const [body, verdict] of [
    ["oops", /does not compile/],
    ['puts("41 é");', /expected: 42 é\n printed: 41 é/],
    ['puts("42 é"); puts("42 é");', /expected: \(no more\)/],
    ['puts("42 é");', /must call MPI_Reduce or MPI_Allreduce/],
    [`${SUM} MPI_Barrier(MPI_COMM_WORLD);`, /must do without MPI_Barrier/],
    [`${SUM} MPI_Abort(MPI_COMM_WORLD, 0);`, /it fails/],
    [SUM.replace('"%d é\\n", sum', '"%.2f é\\n", sum + 0.5'), /printed: 42.50 é/],
    [SUM.replace('"%d é\\n", sum', '"%.2e é\\n", sum + 0.4'), /^✓ Solved/],
    [SUM, /^✓ Solved/],
  ]) {
    await tab.type(program(body));
    const onPage = await tab.check();
    assert.match(onPage, verdict);
    const folder = folderWith({ "main.c": program(body) });
    const [{ solved, reason }] = JSON.parse(
      execute(folder, COMMAND, "grade", "--json", join(course, "ma somme é"), "main.c"),
    );
    const headline = solved
      ? "✓ Solved. It passed 1 strict run."
      : `Not yet: ${reason.split("\n")[0]}`;
    assert.equal(onPage.split("\n")[0], headline);
  }
});

test("an edit to an exercise needs no restart, and solutions are not served", async () => {
  writeFileSync(
    join(course, "ma somme é/exercise.toml"),
    `${SETTINGS.replace("Somme", "Sum")}seconds = 1`,
  );
  await tab.type(program("for (volatile int i = 0;; i = 1);"));
  await tab.saved();
  await tab.reload();
  assert.equal(await tab.text("#title"), "Sum <b>é</b>");
  assert.match(await tab.check(), /takes too long/);
  assert.doesNotMatch(await (await fetch(`${url}exercises.json`)).text(), /the secret/);
  assert.equal((await fetch(`${url}..%2fexercises/01-hello/solution.c`)).status, 404);
});

test("a faulty exercise is named with its fault", () => {
  const good = { "a/exercise.toml": SETTINGS, "a/task.md": "", "a/starter.c": "" };
  for (const [files, fault] of [
    [
      { ...good, "a/exercise.toml": SETTINGS.replace("uses", "use") },
      /a is faulty.*line 2[^]*`use`/,
    ],
    [{ ...good, "a/exercise.toml": SETTINGS.replace("= 2", "= 121") }, /ranks is 121/],
    [{ ...good, "a/exercise.toml": 'title = ""\ncheck = []' }, /no \[\[check/],
    [{ ...good, "a/exercise.toml": `${SETTINGS}hidden = true` }, /every \[\[check]] is hidden/],
    [
      {
        ...good,
        "a/exercise.toml": SETTINGS.replace(
          "MPI_Reduce|MPI_Allreduce",
          "MPI_reduce|MPI_Type_vector|MPI_Barrier",
        ),
      },
      /MPI_reduce is no function.*MPI_Type_vector is in no trace.*MPI_Barrier is in avoids/,
    ],
    [{ ...good, "a/exercise.toml": `sources = ["../x.c"]\n${SETTINGS}` }, /no source or header/],
    [{ ...good, "a/task.md": Buffer.from([0xe9]) }, /task.md.*UTF-8/],
    [{ "a/exercise.toml": SETTINGS }, /no starter.c or starter.cpp/],
    [{ "exercise.toml": SETTINGS }, /holds no exercise/],
  ]) {
    const args = ["playground", "--export", folderWith(), "--exercises", folderWith(files)];
    const { status, stderr } = spawnSync(COMMAND, args, { encoding: "utf8" });
    assert.match(stderr, fault);
    assert.equal(status, 2);
  }
});

test("a site is exported among its exercises, again and again, without hidden checks", () => {
  const hidden = `${SETTINGS}[[check]]\nranks = 1\noutput = "the secret"\nhidden = true`;
  const folder = folderWith({ "a/exercise.toml": hidden, "a/task.md": "", "a/starter.c": "" });
  for (let times = 0; times < 2; times++) {
    execute(folder, COMMAND, "playground", "--exercises", ".", "--export", "site");
  }
  assert.match(read(folder, "site/exercises.json"), /Somme/);
  assert.doesNotMatch(read(folder, "site/exercises.json"), /the secret/);
});
