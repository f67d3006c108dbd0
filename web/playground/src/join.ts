// The dialog that asks for consent before any connection to a relay.

import { byId, button, input, make } from "./dom.js";
import { count } from "./format.js";
import type { Join } from "./links.js";
import type { Program } from "./program.js";

/** The URL as the browser will read it, so that what is shown is where it connects. */
function relayUrl(text: string): string | undefined {
  if (!URL.canParse(text)) return undefined;
  const { protocol, host, pathname, href } = new URL(text);
  const isPlain = /^wss?:$/.test(protocol) && href === `${protocol}//${host}${pathname}`;
  return isPlain ? href : undefined;
}

function readForm(): Required<Join> {
  return {
    relay: relayUrl(input("join-relay").value) ?? "",
    job: input("join-job").value,
    nodes: input("join-nodes").valueAsNumber || 1,
    ranks: input("join-ranks").valueAsNumber || 1,
    token: input("join-token").value,
  };
}

function summarize({ name, args }: Program): void {
  const { relay, job, nodes, ranks } = readForm();
  const advice = "Give the relay as ws://HOST:PORT or wss://HOST:PORT, with no user or query.";
  input("join-relay").setCustomValidity(relay ? "" : advice);
  input("join-job").required = nodes > 1;
  const code = (text: string): HTMLElement => make("code", {}, text);
  const role =
    nodes > 1
      ? [
          ` as one of the ${nodes} nodes of the job `,
          code(job),
          `, which has ${count(ranks, "rank")}.`,
        ]
      : [` on ${count(ranks, "rank")}, which can meet the other jobs there.`];
  const summary = [
    "This tab will connect to ",
    code(relay),
    " and run ",
    code(`${name} ${args}`.trim()),
    ...role,
  ];
  byId("join-summary").replaceChildren(...(relay ? summary : [advice]));
}

/**
 * Resolves to `undefined` if the user declines. Without `offered`, the form keeps its last values.
 */
export async function askToJoin(
  program: Program,
  offered?: Join,
): Promise<{ wants: string; join: Join } | undefined> {
  if (offered || !input("join-relay").value) {
    const { ranks = program.ranks, ...rest } = offered ?? { nodes: 1 };
    for (const [name, value] of Object.entries({ ...rest, ranks })) {
      input(`join-${name}`).value = String(value);
    }
  }
  const dialog = byId("joining", HTMLDialogElement);
  dialog.oninput = summarize.bind(null, program);
  button("join-cancel").onclick = dialog.close.bind(dialog, "");
  summarize(program);
  dialog.returnValue = "";
  dialog.showModal();
  // The `close` event of an earlier use of the dialog may arrive only now.
  while (dialog.open) await new Promise((resolve) => (dialog.onclose = resolve));
  const wants = dialog.returnValue;
  return wants ? { wants, join: readForm() } : undefined;
}
