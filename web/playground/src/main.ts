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
  starterOf,
  successorOf,
} from "./exercises.js";
import { Form, onPick } from "./form.js";
import { askToJoin } from "./join.js";
import { Library } from "./library.js";
import { type Join, makeLink, readLink } from "./links.js";
import { isolate } from "./offline.js";
import { hasSameTexts, newProgram, type Program, textsOf, withTexts } from "./program.js";
import { openFiles, sourceDownload } from "./project.js";
import { lackingFeature } from "./requirements.js";
import { Runner } from "./runner.js";
import { Tabs } from "./tabs.js";

setUpTabs();
const editor = new Editor((name, text) => {
  editSources(withTexts(textsOf(current()).set(name, text)));
});
const runner = new Runner(editor, current, async (rank, call) => {
  library.edit({ survive: true, kill: `${current().kill} ${rank}@${call}`.trim() });
  form.show();
  await runner.run();
});
const form = new Form(current, (change) => {
  library.edit(change);
});
const tabs = new Tabs(editor, {
  current,
  edit: editSources,
  setAside: (): void => {
    library.setAside();
  },
});
setUpAppearance(runner.timeline.redraw.bind(runner.timeline));

const obstacle = lackingFeature() ?? (await isolate());
if (obstacle) showError(obstacle);
const exercises = await fetchExercises().catch((error: unknown): Exercise[] => {
  showError(error);
  return [];
});
const library = new Library(exercises, (program) => {
  document.title = `${program.name} · MPI playground`;
  editor.open(textsOf(program));
  form.show();
  showExercise(openExercise(), !openExercise(1));
  void runner.reset();
});

function current(): Program {
  return library.draft.program;
}

function editSources(change: Partial<Program>): void {
  library.edit(change);
  runner.edited();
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

/** Sources or a module become a new program. Headers alone join the open one, and all else is input. */
async function open(files: File[]): Promise<void> {
  const { texts, module, isProgram, input } = await openFiles(files);
  if (isProgram) {
    const code = module ? { name: module.name, module: module.bytes } : withTexts(texts);
    await library.add(newProgram({ ranks: current().ranks, ...code }));
  } else if (texts.size > 0) tabs.add(texts);
  if (input.length === 0) return;
  form.addFiles(input);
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
    const found = exercises.find((it) => it.id === id) ?? successorOf(id, undefined, exercises);
    if (!found) throw new Error(`There is no exercise ${id} here.`);
    await library.open(`exercise/${found.id}`);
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
    open([...event.dataTransfer.files]).catch(showError);
  };
  addEventListener(type, take, { capture: true });
}
addEventListener("hashchange", () => {
  followLink().catch(showError);
});

onPick("open", open);
on("library", "change", () => library.open(byId("library", HTMLSelectElement).value));
on("new", "click", () => library.add(newProgram({ source: blank })));
on("delete", "click", async () => {
  if (library.hasOriginal || confirm(`Delete your work on ${current().name}?`))
    await library.deleteOpen();
});
on("scale", "click", () => settings.reportValidity() && runner.scale());
on("stop", "click", runner.stop.bind(runner));
on("share", "click", () => share());
on("copy", "click", async () => {
  await navigator.clipboard.writeText(input("link").value);
  byId("copied").textContent = "Copied";
});
on("relay", "click", () => offerToJoin());
on("get-module", "click", () => runner.downloadModule());
on("get-source", "click", () => {
  download(...sourceDownload(current()));
});
on("dismiss", "click", () => (byId("alert").hidden = true));
on("next", "click", () => library.open(`exercise/${openExercise(1)?.id ?? ""}`));
on("fold", "click", () => {
  showTask(byId("fold").ariaExpanded === "false");
});
on("restart", "click", () => {
  const exercise = openExercise();
  if (!exercise || hasSameTexts(starterOf(exercise), current())) return;
  library.setAside();
  const texts = textsOf(starterOf(exercise));
  library.edit(withTexts(texts));
  editor.open(texts);
  void runner.reset();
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
