// The real command, and a tab with the actions that a user has.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { deflateSync } from "node:zlib";

import { COMMAND, web } from "../../tests/support.js";

export { COMMAND, execute, launchChromium } from "../../tests/support.js";

export const root = join(web, "..");
export const HANG_TIMEOUT_MS = 300_000;

export const read = (...path) => readFileSync(join(...path), "utf8");

/** Resolves once `test` gives something true. */
export async function until(test) {
  for (const began = Date.now(); !(await test()); await sleep(50)) {
    if (Date.now() - began > HANG_TIMEOUT_MS) throw new Error(`still false: ${test}`);
  }
}

const scratch = mkdtempSync(join(tmpdir(), "rmpi é "));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** A temporary folder with these files. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(scratch, "folder "));
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  }
  return folder;
}

/** Starts a subcommand that listens, until this process ends. Resolves to its URL. */
export async function listen(...args) {
  const stdio = ["ignore", "pipe", "inherit"];
  const server = spawn(COMMAND, [...args, "--listen", "127.0.0.1:0"], { stdio });
  process.on("exit", () => server.kill());
  const [url] = await once(createInterface(server.stdout), "line");
  server.stdout.destroy();
  server.unref();
  return url;
}

/** Answers as a static host does that sends no special headers. */
export function sendFile(folder, url, response) {
  const types = { "": "text/html", ".js": "text/javascript", ".css": "text/css" };
  const headers = {
    "Content-Type": types[extname(url)] ?? "application/octet-stream",
    "Cache-Control": "no-store",
  };
  readFile(join(folder, url.replace(/\/$/, "/index.html"))).then(
    (body) => response.writeHead(200, headers).end(body),
    () => response.writeHead(404).end(),
  );
}

/** A link's fragment, made as the manual says. */
export function fragment(contents) {
  return `#v1=${deflateSync(JSON.stringify(contents)).toString("base64url")}`;
}

/** A program whose `body` starts on line 10, and knows `rank` and `size`. */
export function program(body) {
  return `#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
MPI_Init(&argc, &argv);
int rank, size;
MPI_Comm_rank(MPI_COMM_WORLD, &rank);
MPI_Comm_size(MPI_COMM_WORLD, &size);
${body}
MPI_Finalize();
}
`;
}

export class Tab {
  static async open(context, url) {
    const tab = new Tab();
    tab.page = await context.newPage();
    tab.page.setDefaultTimeout(HANG_TIMEOUT_MS);
    tab.page.on("pageerror", (error) => assert.fail(error));
    tab.page.on("dialog", (dialog) => dialog.accept());
    await tab.page.goto(url);
    await tab.ready();
    return tab;
  }

  ready() {
    return this.page.waitForSelector("body:not([inert])");
  }

  text(selector) {
    return this.page.innerText(selector);
  }

  /** Waits until some element shows this text. */
  shows(selector, hasText) {
    return this.page.locator(selector, { hasText }).first().waitFor();
  }

  idle() {
    return this.page.waitForSelector("#stop:disabled");
  }

  async reload() {
    await this.page.reload();
    await this.ready();
  }

  saved() {
    return this.shows("#saved", /^Saved$/);
  }

  async choose(id) {
    await this.page.selectOption("#library", id);
    await this.page.waitForFunction((id) => Object.values(sessionStorage).includes(id), id);
    await this.idle();
  }

  async type(source) {
    await this.page.focus(".cm-content");
    await this.page.keyboard.press("Control+a");
    await this.page.evaluate((source) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", source);
      document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }, source);
  }

  /** Does something that opens another program, and waits for that. */
  async opening(action) {
    const before = await this.page.inputValue("#library");
    await action();
    const isOpen = (before) => ![before, ""].includes(document.getElementById("library").value);
    await this.page.waitForFunction(isOpen, before);
    await this.saved();
    await this.idle();
  }

  follow(fragment) {
    return this.opening(() => this.page.evaluate((it) => (location.hash = it), fragment));
  }

  /** Drops files, given by name, on the page. */
  drop(files) {
    const listed = Object.entries(files).map(([name, it]) => [name, [...Buffer.from(it)]]);
    return this.page.evaluate((listed) => {
      const dataTransfer = new DataTransfer();
      for (const [name, it] of listed) dataTransfer.items.add(new File([new Uint8Array(it)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, listed);
  }

  /** Resolves to the status at the end. */
  async run() {
    await this.page.keyboard.press("Control+Enter");
    await this.idle();
    return this.text("#status");
  }

  async runBody(body, settings) {
    await this.follow(fragment({ source: program(body), ...settings }));
    return this.run();
  }

  /** Resolves to the verdict. */
  async check() {
    await this.page.click("#check");
    await this.idle();
    return this.text("#verdict");
  }

  /** The output as "RANK TEXT", sorted. */
  async lines() {
    const texts = (all) =>
      all.map((it) => `${it.firstChild.textContent} ${it.lastChild.textContent}`);
    return (await this.page.$$eval(".line", texts)).sort();
  }

  /** The marked lines of the editor, each with its note. */
  marks() {
    return this.page.$$eval("[data-note]", (all) =>
      all.map((it) => [it.textContent, it.dataset.note]),
    );
  }

  async download(selector) {
    const [file] = await Promise.all([
      this.page.waitForEvent("download"),
      this.page.click(selector),
    ]);
    return { name: file.suggestedFilename(), bytes: readFileSync(await file.path()) };
  }

  async source() {
    return String((await this.download("#get-source")).bytes);
  }

  /** Takes the link from the dialog that this button opens. */
  async link(selector = "#share") {
    await this.page.click(selector);
    await this.page.waitForSelector("#sharing[open]");
    const link = await this.page.inputValue("#link");
    await this.page.keyboard.press("Escape");
    return link;
  }
}
