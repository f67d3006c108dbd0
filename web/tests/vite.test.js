// The package in a Vite project, whose code is the example in the manual.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { build, createServer } from "vite";

import { execute, ISOLATION, launchChromium, makeProject, serve, web } from "./support.js";

const root = makeProject();
const manual = readFileSync(join(web, "../docs/embedding-web.md"), "utf8");
writeFileSync(join(root, "main.ts"), manual.match(/```ts\n(.*?)```/s)[1]);
writeFileSync(join(root, "index.html"), '<body><script type="module" src="main.ts"></script>');
const command = join(web, "../target/release/rmpi-wasm");
execute(root, command, "cc", join(web, "../examples/c/pi.c"), "-o", "pi.wasm");

const browser = await launchChromium();
after(() => browser.close());

async function shows(url) {
  const page = await browser.newPage();
  await page.goto(url);
  await page.getByText("every rank exited with status 0").waitFor({ timeout: 120_000 });
  assert.match(await page.textContent("body"), /\[0\] pi is about 3.14159/);
}

test("its types accept the example, and refuse a wrong option", () => {
  const flags = ["--noEmit", "--strict", "--module", "preserve", "--target", "es2022"];
  const tsc = (file) => execute(root, join(web, "node_modules/.bin/tsc"), ...flags, file);
  tsc("main.ts");
  writeFileSync(join(root, "bad.ts"), 'import { run } from "rmpi-wasm"; run("", { ranks: "2" });');
  assert.throws(() => tsc("bad.ts"), { stdout: /not assignable to type 'number'/ });
});

test("it runs in the development server", async (context) => {
  const server = { host: "127.0.0.1", port: 0, headers: ISOLATION };
  const vite = await (await createServer({ root, logLevel: "warn", server })).listen();
  context.after(() => vite.close());
  await shows(vite.resolvedUrls.local[0]);
});

test("it runs once built, under a sub-path", async () => {
  await build({ root, logLevel: "warn", base: "/dist/" });
  await shows(`${await serve(root)}/dist/index.html`);
});
