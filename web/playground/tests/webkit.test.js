// The playground in WebKit, the engine of Safari and of every browser on iOS.

import assert from "node:assert/strict";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { serve } from "../../tests/support.js";
import { actionsIn, testMainPath } from "./main-path.js";
import { folderWith, listen, program, read, root } from "./support.js";
import { launchWebKit } from "./webkit.js";

const url = await listen("playground");
// Safari gives it to an isolated page, and WebKitGTK only with this option.
const webkit = await launchWebKit({ JSC_useSharedArrayBuffer: "1" });
after(() => webkit.close());

// WebKit's stack traces have no offsets.
testMainPath(webkit, url, /null pointer[^]*in main at main\.c(?!:)/);

/** Runs first in each worker. */
function refuseAsIosDoes() {
  const MOST_PAGES = 6000;
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct(Memory, [size]) {
      if (size.shared && size.maximum > MOST_PAGES) throw new RangeError("Out of memory");
      return new Memory(size);
    },
  });
}

test("ranks make do with lower maxima where high ones are refused", async () => {
  const site = folderWith();
  cpSync(join(root, "target/share/rmpi-wasm/playground"), site, { recursive: true });
  const app = join(
    site,
    readdirSync(site).find((it) => it.startsWith("app-")),
  );
  for (const name of ["worker.js", "compiler.js"]) {
    writeFileSync(join(app, name), `(${refuseAsIosDoes})();\n${read(app, name)}`);
  }
  const { run, texts } = actionsIn(webkit, `${await serve(site)}/index.html`);
  const body = `void *malloc(size_t), *volatile small = malloc(50 << 20), *volatile large = malloc(1 << 30);
printf("%d %d\\n", !!small, !!large);`;
  await run({ source: program(body), ranks: 4 });
  assert.deepEqual(await texts(".line samp"), Array(4).fill("1 0"));
});

test("a WebKit without shared memory says so at once", async (context) => {
  const plain = await launchWebKit();
  context.after(() => plain.close());
  const { open, texts } = actionsIn(plain, url);
  await open("");
  assert.match(String(await texts("#alert")), /lacks shared memory/);
});
