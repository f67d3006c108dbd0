// The package's API, from a plain module page. All tests share one tab.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { ISOLATION, launchChromium, makeProject, serve, web } from "./support.js";

/* global run, StartError, job */
const PAGE = `<!doctype html><pre></pre><script type="module">
  import { run, StartError } from "./node_modules/rmpi-wasm/dist/index.js";
  async function job(task, ranks, options) {
    let stdout = "";
    const onOutput = ({ text }) => void (stdout += text);
    return { ...(await run("app.wasm", { args: [task], ranks, onOutput, ...options })), stdout };
  }
  Object.assign(window, { run, StartError, job });
</script>`;

const project = makeProject();
writeFileSync(join(project, "index.html"), PAGE);
const browser = await launchChromium();
after(() => browser.close());

async function open(headers) {
  const tab = await browser.newPage();
  await tab.goto(`${await serve(project, headers)}/index.html`);
  return tab;
}

const page = await open();
const check = (name, body) => test(name, { timeout: 900_000 }, body);

check("a deadlock and a trace are data, with the lines of the given sources", async () => {
  const source = readFileSync(join(web, "tests/program.c"), "utf8");
  const found = await page.evaluate(async (source) => {
    const options = { check: true, seed: 7, trace: true, sources: { "program.c": source } };
    const { outcome, report, trace } = await job("swap", 2, options);
    const { events, arrows, sites } = trace;
    const word = (at) => `${events.rank[at]} ${sites[events.site[at]].call} ${events.bytes[at]}`;
    return {
      outcome,
      report,
      unfinished: [...events.finished.keys()].filter((at) => !events.finished[at]).map(word),
      arrows: [...arrows.from].map((from, at) => [word(from), word(arrows.to[at])]),
      profile: trace.profile,
      slices: JSON.parse(await trace.file.text()).traceEvents.filter((it) => it.ph === "X").length,
      events: events.length,
    };
  }, source);
  const text = "MPI_Send(&rank, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD);";
  const line = source.split("\n").findIndex((it) => it.includes(text)) + 1;
  const { waits, cycle, causes } = found.outcome.detail;
  assert.deepEqual(
    waits.map(({ rank, call, peer, tag, place }) => [
      rank,
      call,
      peer,
      tag,
      place.line,
      place.text,
    ]),
    [0, 1].map((rank) => [rank, "MPI_Send", 1 - rank, 5, line, text]),
  );
  assert.deepEqual([cycle, causes.map((it) => it.kind)], [[0, 1], ["allSend"]]);
  assert.ok(found.report.includes(`${line} | ${text}`));
  assert.deepEqual(found.unfinished, ["0 MPI_Send 4", "1 MPI_Send 4"]);
  assert.deepEqual(found.arrows, [["0 MPI_Ssend 4", "1 MPI_Recv 4"]]);
  assert.deepEqual([found.events, found.slices], [6, 6]);
  assert.match(found.profile, /MPI_Ssend at program.c/);
});

check("a signal reaches its handler, and /tmp is not among the job's files", async () => {
  const found = await page.evaluate(async () => {
    let running, sent;
    const { status, files } = await job("signal", 1, {
      files: { given: "", "tmp/given": "" },
      onStart: (it) => (running = it),
      onOutput: () =>
        void (sent ??= Promise.all([running.kill("SIGHUP"), running.kill("SIGTERM")])),
    });
    return [status, [...files.keys()], await sent, await running.kill("SIGTERM")];
  });
  assert.deepEqual(found, [0, ["tmp/saved"], [false, true], false]);
});

check("a mismatch of type is a notice, with the line", async () => {
  const notices = await page.evaluate(async () => {
    const notices = [];
    await job("mistype", 2, { onNotice: (notice) => notices.push(notice) });
    return notices;
  });
  const [{ kind, detail }] = notices;
  assert.deepEqual([notices.length, kind, detail.kind], [1, "warning", "typeMismatch"]);
  assert.match(detail.mentions[1].place.file, /program.c$/);
});

check("a job gets arguments, variables, input and files, and gives output and files", async () => {
  const found = await page.evaluate(async () => {
    const lines = [];
    const result = await run(await (await fetch("app.wasm")).arrayBuffer(), {
      ranks: 2,
      name: "echo.wasm",
      args: ["echo", "é b"],
      env: { NAME: "a=b" },
      stdin: "typed",
      files: { "/data/é.txt": "given", old: new Uint8Array(3), "out/": "" },
      onOutput: ({ rank, stream, text }) => lines.push(`${rank} ${stream} ${text}`),
    });
    const files = [...result.files].map(([path, bytes]) => [path, new TextDecoder().decode(bytes)]);
    return { ...result, files, lines: lines.sort() };
  });
  assert.deepEqual(found, {
    status: 0,
    report: "every rank exited with status 0",
    outcome: { kind: "success" },
    trace: undefined,
    files: [["out/ranks", "01"]],
    removed: ["old"],
    lines: [
      "0 stderr done\n",
      "0 stdout echo.wasm é b a=b given [typed]\n",
      "1 stderr done\n",
      "1 stdout echo.wasm é b a=b given []\n",
    ],
  });
});

check("files past their limit give ENOSPC", async () => {
  const result = await page.evaluate(() => job("fill", 1, { maxFileBytes: 1 << 20 }));
  assert.equal(result.status, 0, result.stdout + result.report);
});

check("an abort, a crash, Stop and a time-out end all ranks, and the next job runs", async () => {
  const [aborted, crashed, stopped, timedOut, never] = await page.evaluate(async () => {
    const stop = new AbortController();
    return [
      await job("abort", 4),
      await job("crash", 4),
      await job("spin", 4, { signal: stop.signal, onOutput: () => stop.abort() }),
      await job("spin", 4, { timeout: 0.5 }),
      await job("sum", 4, { signal: stop.signal }),
    ];
  });
  assert.deepEqual(
    [aborted, crashed, stopped, timedOut, never].map((it) => [it.status, it.outcome.kind]),
    [
      [7, "failed"],
      [134, "failed"],
      [130, "cancelled"],
      [110, "timedOut"],
      [130, "cancelled"],
    ],
  );
  const source = readFileSync(join(web, "tests/program.c"), "utf8").split("\n");
  const line = source.findIndex((text) => text.includes("__builtin_trap")) + 1;
  assert.match(crashed.report, new RegExp(`^rank 0 trapped.*\n +in main at .*program.c:${line}$`));
  assert.equal(crashed.outcome.detail.backtrace[0].line, line);
  assert.deepEqual([crashed.stdout, never.stdout], ["spinning\n", ""]);
  // These need the memories of the ranks that were spinning.
  assert.equal((await page.evaluate(() => job("sum", 120))).stdout, "7140\n");
});

check("48 ranks run, and then 30 jobs of 32", async () => {
  assert.equal((await page.evaluate(() => job("sum", 48))).stdout, "1128\n");
  for (let count = 0; count < 30; count++) {
    assert.equal((await page.evaluate(() => job("sum", 32))).stdout, "496\n");
  }
});

check("a job outwaits memories that stay taken for 30 s", async () => {
  const found = await page.evaluate(async () => {
    const hold = `self.held = Array.from({ length: 20 }, () => new WebAssembly.Memory({ initial: 1 }));
      onmessage = postMessage.bind(self, 0, [])`;
    const holder = new Worker(URL.createObjectURL(new Blob([hold], { type: "text/javascript" })));
    await new Promise((resolve) => {
      holder.onmessage = resolve;
      holder.postMessage(0);
    });
    let isFreed = false;
    setTimeout(() => {
      holder.terminate();
      isFreed = true;
    }, 30_000);
    const { stdout } = await job("sum", 120);
    return { stdout, isFreed };
  });
  assert.deepEqual(found, { stdout: "7140\n", isFreed: true });
});

check("a flood leaves the page responsive, loses no line, and can be stopped", async () => {
  const running = page.evaluate(async () => {
    const [stop, next, pre] = [new AbortController(), [0, 0, 0, 0], document.querySelector("pre")];
    let inOrder = true;
    document.onclick = () => stop.abort();
    const onOutput = ({ rank, text }) => {
      for (const line of text.trimEnd().split("\n")) inOrder &&= parseInt(line) === next[rank]++;
      pre.textContent = text;
      if (Math.min(...next) > 5000) document.title = "flooded";
    };
    const { status } = await job("flood", 4, { signal: stop.signal, onOutput });
    return { status, inOrder };
  });
  // Both wait for frames to be drawn.
  await page.waitForFunction(() => document.title === "flooded", null, { timeout: 300_000 });
  await page.click("html");
  assert.deepEqual(await running, { status: 130, inOrder: true });
});

check("a slow taker holds the ranks back, and one that throws ends the job", async () => {
  const found = await page.evaluate(async () => {
    let bytes = 0;
    const onOutput = (output) => new Promise(() => (bytes += output.bytes.length));
    const { status } = await job("flood", 2, { onOutput, timeout: 2 });
    const thrown = await job("flood", 2, { onOutput: () => Promise.reject("mine") }).catch(String);
    return { status, held: bytes < 100_000, thrown };
  });
  assert.deepEqual(found, { status: 110, held: true, thrown: "mine" });
});

function refusal(tab, module, options) {
  const attempt = ([module, options]) =>
    run(module, options).catch((error) => error instanceof StartError && error.message);
  return tab.evaluate(attempt, [module, options]);
}

check("what cannot start is refused with the cause and the way out", async () => {
  const cases = [
    ["app.wasm", { ranks: 121 }, /121 ranks do not fit.*room for 120\nUse fewer ranks/],
    ["index.html", {}, /not a WebAssembly module\nBuild it with/],
    ["missing.wasm", {}, /cannot fetch missing.wasm.*404\nCheck the URL/],
    ["app.wasm", { ranks: 1.5 }, /ranks must be a whole number/],
    ["app.wasm", { maxMemory: 1 << 20 }, /limit for a rank is 1 MiB\nRaise maxMemory/],
    ["app.wasm", { collectives: "none=1" }, /no collective module "none"; there are/],
    ["app.wasm", { files: { a: "", "a/b": "" } }, /"a\/b": its path is taken/],
    ["app.wasm", { files: { a: "x".repeat(9000) }, maxFileBytes: 9000 }, /Raise maxFileBytes/],
  ];
  for (const [module, options, message] of cases) {
    assert.match(await refusal(page, module, options), message);
  }
});

check("a site that lacks the headers is told which to send", async () => {
  const header = /\n {2}Cross-Origin-Embedder-Policy: require-corp/.source;
  const [bare, half] = [() => ({}), (path) => (path.endsWith(".html") ? ISOLATION : {})];
  assert.match(await refusal(await open(bare), "app.wasm"), RegExp(`isolated.*${header}`, "s"));
  assert.match(await refusal(await open(half), "app.wasm"), RegExp(`worker.js.*${header}`, "s"));
});
