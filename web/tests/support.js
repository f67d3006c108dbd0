// A project outside the checkout that has installed the packed package, and a browser to try it in.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";

import { chromium } from "playwright-core";

export const web = join(import.meta.dirname, "..");
export const COMMAND = join(web, "../target/release/rmpi-wasm");

export const ISOLATION = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export function execute(cwd, file, ...args) {
  return execFileSync(file, args, { cwd, encoding: "utf8" }).trim();
}

/** Returns the folder, which also holds `program.c` as `app.wasm`. */
export function makeProject() {
  const folder = mkdtempSync(join(tmpdir(), "rmpi é "));
  process.on("exit", () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  const archive = execute(web, "npm", "pack", "--silent", "--pack-destination", folder);
  execute(folder, "npm", "install", "--silent", "--offline", "--no-audit", `./${archive}`);
  execute(folder, COMMAND, "cc", join(web, "tests/program.c"), "-o", "app.wasm");
  return folder;
}

/** A static server. `headers` takes a path. */
export async function serve(folder, headers = () => ISOLATION) {
  const types = { ".html": "text/html; charset=utf-8", ".js": "text/javascript" };
  const server = createServer(({ url }, response) => {
    try {
      const body = readFileSync(join(folder, url));
      const type = types[extname(url)] ?? "application/octet-stream";
      response.writeHead(200, { ...headers(url), "Content-Type": type }).end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** The name `course.test` leads to this machine, and no other name leads anywhere. */
export function launchChromium(...args) {
  const names = "MAP course.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  return chromium.launch({
    executablePath: execute(web, "sh", "-c", "command -v chromium"),
    args: ["--no-proxy-server", `--host-resolver-rules=${names}`, ...args],
  });
}
