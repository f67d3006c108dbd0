// The page that `rmpi-wasm run --browser` opens. `host/src/browser/session.rs` is its other half.

import { launch } from "./launch.js";
import type { Change, Entry, Job, Piece } from "./protocol.js";

/** An entry, a change or a piece on the wire, where its bytes come after the JSON. */
type Listed<T> = T extends { bytes: unknown } ? Omit<T, "bytes"> & { size: number } : T;

type Order = Omit<Job, "module" | "entries" | "spawnable"> & {
  entries: Listed<Entry>[];
  spawnable: string[];
};

async function ask(name: string, body?: Blob): Promise<Response> {
  const response = await fetch(name, { method: "POST", body: body ?? null });
  if (!response.ok) throw new Error(`the command refused the request for ${name}`);
  return response;
}

/** Sends a line of JSON with `items` in it, and then their bytes. */
async function send(name: string, facts: object, items: (Piece | Change)[]): Promise<void> {
  const listed = items.map((it) =>
    "bytes" in it ? { ...it, bytes: undefined, size: it.bytes.length } : it,
  );
  const bytes = items.flatMap((it) => ("bytes" in it ? [it.bytes] : []));
  await ask(name, new Blob([JSON.stringify({ ...facts, items: listed }), "\n", ...bytes]));
}

async function fetchBytes(name: string): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await (await ask(name)).arrayBuffer());
}

async function fetchJob(): Promise<Job> {
  const text = (await ask("job")).text();
  const [module, contents] = await Promise.all([fetchBytes("module"), fetchBytes("files")]);
  const order = JSON.parse(await text, (_, value: unknown) => value ?? undefined) as Order;
  let at = 0;
  const entries = order.entries.map((it): Entry => {
    return it.kind === "file" ? { ...it, bytes: contents.slice(at, (at += it.size)) } : it;
  });
  const spawnable: Job["spawnable"] = await Promise.all(
    order.spawnable.map(async (name, index) => [name, await fetchBytes(`spawn${String(index)}`)]),
  );
  const python = `${new URL(".", location.href).href}{}`;
  return { ...order, module, entries, spawnable, python };
}

const stdin = new ReadableStream<Uint8Array>(
  {
    async pull(controller): Promise<void> {
      const bytes = await fetchBytes("input");
      if (bytes.length > 0) controller.enqueue(bytes);
      else controller.close();
    },
  },
  { highWaterMark: 0 },
);

/** Passes on the command's signals for as long as it has any, and tells it of those that end the job. */
async function forwardSignals(kill: (number: number) => Promise<boolean>): Promise<never> {
  for (;;) {
    const signal = await fetchBytes("signal");
    if (!(await kill(signal[0] ?? 0))) await ask("unhandled", new Blob([signal]));
  }
}

async function runJob(): Promise<void> {
  const stop = new AbortController();
  // This request stays open, so the command also sees if the tab crashes.
  void ask("watch").finally(() => {
    stop.abort();
  });
  let sent = Promise.resolve();
  const { verdict, changes, traced } = await launch(await fetchJob(), {
    stdin,
    signal: stop.signal,
    onStart: (kill) => {
      void ask("started");
      // Its last request fails when the command exits.
      forwardSignals(kill).catch(() => undefined);
    },
    deliver: (pieces) => [(sent = sent.then(() => send("output", {}, pieces)))],
  });
  await sent;
  if (traced) await ask("trace", traced.rows);
  await send("end", { outcome: verdict.outcome }, changes);
}

runJob().catch((error: unknown) => {
  return ask("refused", new Blob([error instanceof Error ? error.message : String(error)]));
});
