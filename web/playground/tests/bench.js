// Measures how soon Run shows output, and how long a frame of a large timeline takes.

import { fragment, launchChromium, listen, program, Tab } from "./support.js";

const ROUNDS = 9;
const FRAMES = 240;
const HALO = `int in[2], right = (rank + 1) % size, left = (rank + size - 1) % size;
for (int i = 0; i < 4167; i++) {
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &request);
  MPI_Send(&i, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}`;

function report(name, times, target) {
  const at = (share) => times.toSorted((a, b) => a - b)[Math.floor(share * times.length)];
  const verdict = at(0.5) <= target ? "met   " : "MISSED";
  const figures = `median ${at(0.5).toFixed(1)} ms, 95th percentile ${at(0.95).toFixed(1)} ms`;
  console.log(`${verdict}  ${name} within ${target} ms (${figures})`);
}

/** In the page: the time from a click on Run to the first line of output. */
function timeRun() {
  return new Promise((resolve) => {
    const began = performance.now();
    const lines = document.getElementById("lines");
    const look = () => lines.firstChild && resolve(performance.now() - began);
    new MutationObserver(look).observe(lines, { childList: true });
    document.getElementById("run").click();
  });
}

/** In the page: zooms in and out again. Reading a pixel makes the browser finish each frame. */
async function timeFrames(frames) {
  const canvas = document.getElementById("canvas");
  const { x, width } = canvas.getBoundingClientRect();
  const times = [];
  for (let frame = 0; frame < frames; frame++) {
    let began;
    requestAnimationFrame(() => (began = performance.now()));
    const deltaY = frame < frames / 2 ? -15 : 15;
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: x + width / 2 }));
    await new Promise(requestAnimationFrame);
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
    times.push(performance.now() - began);
  }
  return times;
}

const browser = await launchChromium();
const context = await browser.newContext({ viewport: { width: 1920, height: 1080 } });
const tab = await Tab.open(context, await listen("playground"));
const hello = (round) => program(`printf("Hello ${round} from rank %d\\n", rank);`);
await tab.runBody('puts("loaded");');

const [fresh, again] = [[], []];
for (let round = 0; round < ROUNDS; round++) {
  // Opened and not typed, so that it is not compiled ahead.
  await tab.follow(fragment({ source: hello(round), ranks: 4 }));
  for (const times of [fresh, again]) {
    times.push(await tab.page.evaluate(timeRun));
    await tab.idle();
  }
}
report("Run compiles a 4-rank hello and shows output", fresh, 1000);
report("Run shows output of one that is compiled", again, 1000);

const source = "from mpi4py import MPI\nprint('Hello from', MPI.COMM_WORLD.rank)";
await tab.follow(fragment({ name: "hello.py", source, ranks: 4 }));
const inPython = [];
for (let round = 0; round <= ROUNDS; round++) {
  inPython.push(await tab.page.evaluate(timeRun));
  await tab.idle();
}
report("Run shows output of a warm 4-rank hello in Python", inPython.slice(1), 2000);

await tab.runBody(HALO, { ranks: 8 });
await tab.shows("#legend", "calls");
const [calls] = /[\d,]+ calls/.exec(await tab.text("#legend"));
report(`a frame of a timeline of ${calls}`, await tab.page.evaluate(timeFrames, FRAMES), 16.7);
await browser.close();
