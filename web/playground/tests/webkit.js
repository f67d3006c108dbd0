// Drives the system's WebKitGTK over WebDriver, on a display of its own. Playwright needs a patched
// build.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { folderWith, read, until } from "./support.js";

/** With no GPU, WebKit would draw through Mesa's software OpenGL, which can crash the page. */
const NO_OPENGL = { WEBKIT_DISABLE_COMPOSITING_MODE: "1", WEBKIT_DISABLE_DMABUF_RENDERER: "1" };

function start(file, args, options) {
  const child = spawn(file, args, options);
  process.on("exit", () => child.kill());
  child.unref();
  return child;
}

async function startDisplay() {
  const stdio = ["ignore", "pipe", "ignore"];
  const { stdout } = start("Xvfb", ["-displayfd", "1", "-nolisten", "tcp"], { stdio });
  const [number] = await once(createInterface(stdout), "line");
  stdout.destroy();
  return `:${number}`;
}

/** The driver cannot choose one itself. */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** `options` are variables that set options of JavaScriptCore. */
export async function launchWebKit(options = {}) {
  const [DISPLAY, port] = await Promise.all([startDisplay(), freePort()]);
  const env = { PATH: process.env.PATH, HOME: folderWith(), DISPLAY, ...NO_OPENGL, ...options };
  // The driver says only that a page has crashed, so errors quote what WebKit has printed.
  const log = join(env.HOME, "log");
  const stdio = ["ignore", "ignore", openSync(log, "a")];
  start("WebKitWebDriver", [`--port=${port}`, "--host=127.0.0.1"], { env, stdio });

  async function send(method, path, parameters) {
    const body = JSON.stringify(parameters);
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, body });
    const { value } = await response.json();
    if (response.ok) return value;
    throw new Error(`${path}: ${value.error}: ${value.message}\n${read(log).slice(-2000)}`);
  }

  await until(() => send("GET", "/status").catch(() => false));
  const capabilities = { alwaysMatch: { timeouts: { script: 280_000 } } };
  const session = `/session/${(await send("POST", "/session", { capabilities })).sessionId}`;
  const post = (path, parameters) => send("POST", session + path, parameters);
  return {
    goTo: (url) => post("/url", { url }),
    evaluate: (action, ...args) =>
      post("/execute/sync", { script: `return (${action})(...arguments)`, args }),
    async click(selector) {
      const element = await post("/element", { using: "css selector", value: selector });
      await post(`/element/${Object.values(element)[0]}/click`, {});
    },
    close: () => send("DELETE", session),
  };
}
