// Drives the system's Firefox over its Marionette protocol. Playwright needs a patched build, and
// under WebDriver BiDi, which Puppeteer uses, a worker that starts workers often hangs.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";

import { execute, folderWith, read, until } from "./support.js";

const PREFERENCES = `user_pref("marionette.port", 0);
user_pref("network.proxy.type", 0);
user_pref("network.dns.disabled", true);`;

/** Each message is its length, a colon, and JSON. */
async function* messagesOf(socket) {
  let bytes = Buffer.alloc(0);
  for await (const chunk of socket) {
    bytes = Buffer.concat([bytes, chunk]);
    const start = bytes.indexOf(":") + 1;
    const end = start + parseInt(bytes);
    if (start === 0 || bytes.length < end) continue;
    yield JSON.parse(bytes.subarray(start, end));
    bytes = bytes.subarray(end);
  }
}

export async function launchFirefox() {
  const profile = folderWith({ "user.js": PREFERENCES });
  const path = execute(profile, "sh", "-c", "command -v firefox-esr || command -v firefox");
  const flags = ["--headless", "--no-remote", "--marionette", "--profile", profile];
  const firefox = spawn(path, flags, { stdio: "ignore" });
  process.on("exit", () => firefox.kill());
  const portFile = join(profile, "MarionetteActivePort");
  await until(() => existsSync(portFile) && read(portFile));
  const socket = connect(Number(read(portFile)), "127.0.0.1");
  const messages = messagesOf(socket);
  await messages.next();

  /** Takes one command at a time. */
  async function send(command, parameters) {
    const message = JSON.stringify([0, 0, command, parameters]);
    socket.write(`${Buffer.byteLength(message)}:${message}`);
    const [, , error, result] = (await messages.next()).value;
    if (error) throw new Error(`${command}: ${error.message}`);
    return result?.value;
  }

  await send("WebDriver:NewSession", {});
  return {
    goTo: (url) => send("WebDriver:Navigate", { url }),
    evaluate: (action, ...args) =>
      send("WebDriver:ExecuteScript", { script: `return (${action})(...arguments)`, args }),
    async click(selector) {
      const element = await send("WebDriver:FindElement", {
        using: "css selector",
        value: selector,
      });
      await send("WebDriver:ElementClick", { id: Object.values(element)[0] });
    },
    async close() {
      const exited = once(firefox, "exit");
      await send("Marionette:Quit", {});
      socket.destroy();
      await exited;
    },
  };
}
