// What the views of a run count, beyond the calls that its trace keeps.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launchChromium, listen, Tab } from "./support.js";

const url = await listen("playground");
const browser = await launchChromium();
after(() => browser.close());
const tab = await Tab.open(browser, url);

/** Each cell that has traffic, as "FROM>TO SIZE". */
async function traffic(body, settings) {
  await tab.runBody(
    `char data[64] = {0}, more[64]; MPI_Comm W = MPI_COMM_WORLD;\n${body}`,
    settings,
  );
  const titles = await tab.page.$$eval("#matrix td[title]", (all) => all.map((it) => it.title));
  return titles
    .map((it) => it.replace(/rank (\d+) to rank (\d+): (.*) in .*/, "$1>$2 $3"))
    .join(", ");
}

test("every sender counts, however many calls are dropped", async () => {
  const body = `for (int i = 0; i < 1000 * (rank ? 1 : size - 1); i++)
if (rank) MPI_Send(data, 1, MPI_CHAR, 0, 0, W); else MPI_Recv(data, 1, MPI_CHAR, i / 1000 + 1, 0, W, 0);`;
  const wanted = Array.from({ length: 23 }, (_, at) => `${at + 1}>0 1 kB`);
  assert.equal(await traffic(body, { ranks: 24 }), wanted.join(", "));
});

test("collectives, partitions and sends that are never received count", async () => {
  for (const [body, wanted] of [
    ["MPI_Bcast(data, 5, MPI_CHAR, 1, W); MPI_Barrier(W);", "1>0 5 B, 1>2 5 B"],
    ["MPI_Gather(data, 2, MPI_CHAR, more, 2, MPI_CHAR, 2, W);", "0>2 2 B, 1>2 2 B"],
    [
      "MPI_Scatterv(data, (int[]){1, 2, 3}, (int[]){0, 8, 16}, MPI_CHAR, more, rank + 1, MPI_CHAR, 0, W);",
      "0>1 2 B, 0>2 3 B",
    ],
    ["MPI_Scan(data, more, 4, MPI_BYTE, MPI_BOR, W);", "0>1 4 B, 0>2 4 B, 1>2 4 B"],
    ["MPI_Reduce_scatter(data, more, (int[]){0, 0, 7}, MPI_BYTE, MPI_BOR, W);", "0>2 7 B, 1>2 7 B"],
    [
      "MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_BYTE, MPI_BOR, W);",
      "0>1 1 B, 0>2 1 B, 1>0 1 B, 1>2 1 B, 2>0 1 B, 2>1 1 B",
    ],
    [
      "MPI_Cart_create(W, 1, &size, (int[]){0}, 0, &W); MPI_Neighbor_alltoall(data, 3, MPI_CHAR, more, 3, MPI_CHAR, W);",
      "0>1 3 B, 1>0 3 B, 1>2 3 B, 2>1 3 B",
    ],
    [
      `MPI_Request it = MPI_REQUEST_NULL;
if (rank == 0) MPI_Psend_init(data, 4, 2, MPI_CHAR, 2, 0, W, MPI_INFO_NULL, &it), MPI_Start(&it), MPI_Pready_range(0, 3, it);
if (rank == 2) MPI_Precv_init(data, 1, 8, MPI_CHAR, 0, 0, W, MPI_INFO_NULL, &it), MPI_Start(&it);
MPI_Wait(&it, 0);
if (rank == 1) MPI_Send(data, 9, MPI_CHAR, 0, 0, W);`,
      "0>2 8 B, 1>0 9 B",
    ],
  ]) {
    assert.equal(await traffic(body, { ranks: 3 }), wanted, body);
  }
});

test("with a seed, a sleep shows in the timeline", async () => {
  await tab.runBody(
    "unsigned sleep(unsigned);\nif (rank) sleep(200);\nMPI_Barrier(MPI_COMM_WORLD);",
    { ranks: 2, seed: 1 },
  );
  const { traceEvents } = JSON.parse((await tab.download("#get-trace")).bytes);
  const longest = Math.max(
    ...traceEvents.filter((it) => it.name === "MPI_Barrier").map((it) => it.dur),
  );
  assert.ok(longest >= 200e6 && longest < 260e6, `${longest} µs`);
});
