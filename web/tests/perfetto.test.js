// Perfetto's own trace processor, the one of its web app, reads the traces of both hosts.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import protobuf from "protobufjs";

import { COMMAND, execute, launchChromium, makeProject, serve, web } from "./support.js";

/** The fields that are used here, by their numbers in Perfetto's `trace_processor.proto`. */
const Stream = protobuf
  .parse(
    `syntax = "proto2";
    message Stream { repeated Call calls = 1; }
    message Call {
      optional int32 method = 2;
      optional bytes trace = 101;
      optional Query query = 103;
      optional Result appended = 201;
      optional Result result = 203;
    }
    message Query { optional string sql = 1; }
    message Result { optional string error = 2; repeated Batch batches = 3; }
    message Batch { optional string strings = 5; }`,
  )
  .root.lookupType("Stream");
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

const project = makeProject();
const perfetto = join(web, "../target/web-tools/perfetto");
cpSync(perfetto, project, { recursive: true, dereference: true });
writeFileSync(join(project, "index.html"), "<!doctype html>");
const browser = await launchChromium();
after(() => browser.close());

async function newTab() {
  const page = await browser.newPage();
  await page.goto(`${await serve(project)}/index.html`);
  return page;
}

/** Resolves to a function that gives the sorted rows of a query for one column of text. */
async function open(trace) {
  const [page, answers] = [await newTab(), new EventEmitter()];
  let pending = Buffer.alloc(0);
  await page.exposeFunction("answer", (piece) => {
    pending = Buffer.concat([pending, Buffer.from(piece)]);
    // An answer comes in pieces, of which the first has its length after a tag.
    const header = protobuf.Reader.create(pending).skip(1);
    if (header.uint32() + header.pos > pending.length) return;
    answers.emit("answer", Stream.decode(pending).calls[0]);
    pending = Buffer.alloc(0);
  });
  const port = await page.evaluateHandle(() => {
    const { port1, port2 } = new MessageChannel();
    new Worker("engine_bundle.js").postMessage(port2, [port2]);
    port1.onmessage = ({ data }) => window.answer([...data]);
    return port1;
  });
  async function call(request) {
    const [bytes, answered] = [
      Stream.encode({ calls: [request] }).finish(),
      once(answers, "answer"),
    ];
    await port.evaluate((port, bytes) => port.postMessage(new Uint8Array(bytes)), [...bytes]);
    return (await answered)[0];
  }

  assert.equal((await call({ method: APPEND, trace })).appended.error, "");
  await call({ method: FINALIZE });
  return async (sql) => {
    const { error, batches } = (await call({ method: QUERY, query: { sql } })).result;
    assert.equal(error, "");
    return batches.flatMap((it) => it.strings.split("\0").slice(0, -1)).sort();
  };
}

const CALLS = `create view calls as select slice.id, arg_set_id, thread.name || ' ' || slice.name as text
  from slice join thread_track on track_id = thread_track.id join thread using (utid);`;

/** The trace is of the task `swap`. */
async function checkInPerfetto(trace) {
  const query = await open(trace);
  const faults = "select name from stats where value > 0 and severity in ('error', 'data_loss')";
  assert.deepEqual(await query(faults), []);
  const source = readFileSync(join(web, "tests/program.c"), "utf8").split("\n");
  const line = source.findIndex((it) => it.includes("MPI_Ssend")) + 1;
  const ssend = `${CALLS} select text || ':' || extract_arg(arg_set_id, 'args.line') from calls
    where text like '%Ssend'`;
  assert.deepEqual(await query(ssend), [`rank 0 MPI_Ssend:${line}`]);
  const events = JSON.parse(trace).traceEvents.filter((it) => it.ph === "X");
  assert.deepEqual(
    await query("select name from slice where depth = 0"),
    events.map((it) => it.name).sort(),
  );
  const arrows = `select sent.text || ' to ' || received.text from flow
    join calls sent on sent.id = slice_out join slice arrival on arrival.id = slice_in
    join calls received on received.id = arrival.parent_id`;
  assert.deepEqual(await query(arrows), [
    "rank 0 MPI_Send to rank 1 MPI_Recv",
    "rank 0 MPI_Ssend to rank 1 MPI_Recv",
    "rank 1 MPI_Send to rank 0 MPI_Recv",
  ]);
}

test("Perfetto finds the calls, lines and arrows of `--trace`", { timeout: 300_000 }, async () => {
  execute(project, COMMAND, "run", "-n", "2", "--trace", "trace.json", "app.wasm", "swap");
  await checkInPerfetto(readFileSync(join(project, "trace.json")));
});

test("and those of a trace from a tab, whose clock is coarse", { timeout: 300_000 }, async () => {
  const text = await (
    await newTab()
  ).evaluate(async () => {
    const { run } = await import("./node_modules/rmpi-wasm/dist/index.js");
    return (await run("app.wasm", { ranks: 2, args: ["swap"], trace: true })).trace.file.text();
  });
  await checkInPerfetto(Buffer.from(text));
});
