// The exported site on an https host that is not localhost, with a `wss://` relay.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import { connect, createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

import {
  COMMAND,
  execute,
  folderWith,
  fragment,
  launchChromium,
  listen,
  program,
  read,
  sendFile,
  Tab,
} from "./support.js";

const folder = folderWith();
const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=course.test -addext basicConstraints=CA:FALSE
  -addext subjectAltName=DNS:course.test,IP:127.0.0.1 -keyout key.pem -out cert.pem`;
await promisify(execFile)("openssl", request.split(/\s+/), { cwd: folder });
execute(folder, COMMAND, "playground", "--export", "site");

const host = createServer({ cert: read(cert), key: read(key) }, ({ url }, response) =>
  sendFile(join(folder, "site"), url, response),
);
await once(host.listen(0, "127.0.0.1").unref(), "listening");
const origin = `https://course.test:${host.address().port}`;
const relay = await listen("relay", "--cert", cert, "--key", key, "--allow-origin", origin);

const publicKey = new X509Certificate(read(cert)).publicKey.export({ type: "spki", format: "der" });
const digest = createHash("sha256").update(publicKey).digest("base64");
const browser = await launchChromium(`--ignore-certificate-errors-spki-list=${digest}`);
after(() => browser.close());
const tab = await Tab.open(browser, `${origin}/`);

const source = program(`MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
printf("%d\\n", size);`);

test("a tab and a native node make one job", async () => {
  await tab.follow(fragment({ source }));
  const cwd = folderWith({ "main.wasm": (await tab.download("#get-module")).bytes });
  await tab.follow(fragment({ source, ranks: 2, join: { relay, job: "sum", nodes: 2 } }));
  await tab.page.click("#join-agree");
  const args = ["run", "--relay", relay, "-n", "2", "--nodes", "2", "--job", "sum", "main.wasm"];
  const env = { ...process.env, RMPI_WASM_CA: cert };
  const { stdout } = await promisify(execFile)(COMMAND, args, { cwd, env, timeout: 300_000 });
  assert.equal(stdout, "4\n");
  await tab.shows(".line samp", /^4$/);
  await tab.idle();
});

test("a connection may take longer to open than a relay may be silent", async () => {
  // As when the browser asks its user whether the page may reach the local network.
  const slow = createTcpServer((socket) => {
    setTimeout(() => {
      const onward = connect(new URL(relay).port, "127.0.0.1");
      for (const it of [socket, onward]) it.on("error", () => socket.destroy());
      socket.pipe(onward).pipe(socket);
    }, 12_000);
  });
  await once(slow.listen(0, "127.0.0.1").unref(), "listening");
  await tab.follow(
    fragment({ source, ranks: 3, join: { relay: `wss://127.0.0.1:${slow.address().port}` } }),
  );
  await tab.page.click("#join-agree");
  await tab.page.waitForSelector("#stop:enabled");
  await tab.idle();
  assert.deepEqual(await tab.lines(), ["0 9", "1 9", "2 9"]);
});
