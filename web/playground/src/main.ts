// Wires the page's parts to each other.

import blank from "../blank.c";
import { setUpAppearance } from "./appearance.js";
import { byId, showError, download, input, on, setUpTabs, showPanel } from "./dom.js";
import { Editor } from "./editor.js";
import {
  type Exercise,
  fetchExercises,
  grouped,
  showExercise,
  showTask,
  showVerdict,
} from "./exercises.js";
import { bytesOf, Form, onPick } from "./form.js";
import { askToJoin } from "./join.js";
import { Library } from "./library.js";
import { type Join, makeLink, readLink } from "./links.js";
import { isolate } from "./offline.js";
import { newProgram, SOURCE_NAME, type Program } from "./program.js";
import { Runner } from "./runner.js";

setUpTabs();
const editor = new Editor((source) => {
  library.edit({ source });
  runner.edited();
});
const runner = new Runner(editor, current);
const form = new Form(current, (change) => {
  library.edit(change);
  if (change.name) editor.rename(change.name);
});
setUpAppearance(runner.timeline.redraw.bind(runner.timeline));

const obstacle = await isolate();
if (obstacle) showError(obstacle);
const exercises = await fetchExercises().catch((error: unknown): Exercise[] => {
  showError(error);
  return [];
});
const library = new Library(exercises, (program) => {
  document.title = `${program.name} · MPI playground`;
  editor.open(program.name, program.source);
  form.show();
  showExercise(openExercise(), !openExercise(1));
  void runner.reset();
});

function current(): Program {
  return library.draft.program;
}

/** The open exercise, or one that follows it in its group. */
function openExercise(later = 0): Exercise | undefined {
  const group = Object.values(grouped(exercises)).find((all) =>
    all.some((it) => it.id === current().exercise),
  );
  return group?.[group.findIndex((it) => it.id === current().exercise) + later];
}

async function share(join?: Join): Promise<void> {
  input("link").value = await makeLink(current(), join);
  byId("copied").textContent = "";
  byId("sharing", HTMLDialogElement).showModal();
  input("link").select();
}

async function offerToJoin(offered?: Join): Promise<void> {
  const answer = await askToJoin(current(), offered);
  if (answer) await (answer.wants === "join" ? runner.run(answer.join) : share(answer.join));
}

const FORTRAN_NAME = /\.(f|for|f77|f90|f95|f03|f08)$/i;

const howToBuild = (name: string): string =>
  "This page runs Fortran but cannot compile it. On your computer, run " +
  `“rmpi-wasm fortran -o app.wasm ${name}”, and drop app.wasm here.`;

/** A source or a module becomes a new program, and anything else is input. */
async function openFiles(files: File[]): Promise<void> {
  const program = files.find(({ name }) => SOURCE_NAME.test(name) || /\.wasm$/i.test(name));
  const fortran = files.find(({ name }) => FORTRAN_NAME.test(name));
  if (fortran && !program) throw new Error(howToBuild(fortran.name));
  if (program) {
    const [{ name }, bytes] = [program, await bytesOf(program)];
    const code = SOURCE_NAME.test(name)
      ? { source: new TextDecoder().decode(bytes) }
      : { module: bytes };
    await library.add(newProgram({ name, ranks: current().ranks, ...code }));
  }
  const inputs = files.filter((file) => file !== program);
  if (inputs.length === 0) return;
  await form.addFiles(inputs);
  showPanel("input");
}

async function followLink(): Promise<void> {
  const { hash, pathname, search } = location;
  // A reload must show the user's edits, and not the link again.
  history.replaceState(null, "", pathname + search);
  // Consent given in a dialog must never apply to another program than the one that it showed.
  for (const dialog of document.querySelectorAll("dialog")) dialog.close("");
  const id = new URLSearchParams(hash.slice(1)).get("exercise");
  if (id !== null) {
    if (!exercises.some((it) => it.id === id)) throw new Error(`There is no exercise ${id} here.`);
    await library.open(`exercise/${id}`);
  }
  const link = await readLink(hash);
  if (link) await library.add(link.program);
  if (link?.join) offerToJoin(link.join).catch(showError);
}

const settings = byId("settings", HTMLFormElement);
settings.onsubmit = (event): void => {
  event.preventDefault();
  runner.run().catch(showError);
};
addEventListener(
  "keydown",
  (event) => {
    if (!(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]")) return;
    if (event.key === "Enter") settings.requestSubmit();
    else if (event.key === ".") runner.stop();
    else return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
for (const type of ["dragover", "dragleave", "drop"] as const) {
  const take = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type !== "drop" || document.querySelector("dialog[open]")) return;
    openFiles([...event.dataTransfer.files]).catch(showError);
  };
  addEventListener(type, take, { capture: true });
}
addEventListener("hashchange", () => {
  followLink().catch(showError);
});

onPick("open", openFiles);
on("library", "change", () => library.open(byId("library", HTMLSelectElement).value));
on("new", "click", () => library.add(newProgram({ source: blank })));
on("delete", "click", async () => {
  if (confirm(`Delete your work on ${current().name}?`)) await library.deleteOpen();
});
on("stop", "click", runner.stop.bind(runner));
on("share", "click", () => share());
on("copy", "click", async () => {
  await navigator.clipboard.writeText(input("link").value);
  byId("copied").textContent = "Copied";
});
on("relay", "click", () => offerToJoin());
on("get-module", "click", () => runner.downloadModule());
on("get-source", "click", () => {
  download(current().name, current().source);
});
on("dismiss", "click", () => (byId("alert").hidden = true));
on("next", "click", () => library.open(`exercise/${openExercise(1)?.id ?? ""}`));
on("fold", "click", () => {
  showTask(byId("fold").ariaExpanded === "false");
});
on("restart", "click", () => {
  editor.replace(openExercise()?.starter ?? "");
  showVerdict("");
});
on("check", "click", async () => {
  const [exercise, { draft }] = [openExercise(), library];
  if (!exercise || !(await runner.check(exercise))) return;
  draft.solved = true;
  library.edit({});
});

await library.openLast();
await followLink().catch(showError);
document.body.inert = false;
