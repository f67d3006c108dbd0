// The list of programs, and the one that is open. Each has its own key in the store, so opening one
// never overwrites another.

import welcome from "../welcome.c";
import { button, byId, showError, make, messageOf } from "./dom.js";
import { type Exercise, grouped, starterOf } from "./exercises.js";
import { newProgram, type Program } from "./program.js";
import { type Draft, listSaved, load, newId, recall, remember, remove, save } from "./storage.js";
import type { Saved } from "./storage.js";

const WELCOME = "example/welcome.c";

export class Library {
  draft: Draft = { id: WELCOME, program: newProgram({}), solved: false };
  readonly #menu = byId("library", HTMLSelectElement);
  /** Examples and exercises as they are before any edit, by id. */
  readonly #originals = new Map<string, Program>();
  readonly #exercises: Exercise[];
  readonly #opened: (program: Program) => void;
  readonly #unsaved = new Set<Draft>();
  #saving: Promise<void> | undefined;
  #hasFailed = false;
  #listed = "";

  constructor(exercises: Exercise[], opened: (program: Program) => void) {
    this.#exercises = exercises;
    this.#opened = opened;
    for (const [name, source] of Object.entries({ "welcome.c": welcome, ...EXAMPLES })) {
      this.#originals.set(`example/${name}`, newProgram({ name, source, ranks: 8 }));
    }
    for (const it of exercises) this.#originals.set(`exercise/${it.id}`, starterOf(it));
    addEventListener("beforeunload", (event) => {
      if (this.#saving || this.#hasFailed) event.preventDefault();
    });
  }

  async open(id: string): Promise<void> {
    await this.#saving;
    const original = this.#originals.get(id);
    const saved = await load(id).catch(() => undefined);
    const draft = saved ?? (original && { id, program: { ...original }, solved: false });
    await (draft ? this.#show(draft) : this.open(WELCOME));
  }

  openLast(): Promise<void> {
    return this.open(recall("open") ?? WELCOME);
  }

  /** Adds a program to the list, and opens it. */
  async add(program: Program): Promise<void> {
    const shown = this.#show({ id: newId(), program, solved: false });
    this.edit({});
    await shown;
  }

  /** Changes the open program, and saves it. */
  edit(change: Partial<Program>): void {
    Object.assign(this.draft.program, change);
    this.#unsaved.add(this.draft);
    byId("saved").textContent = "Saving…";
    this.#saving ??= this.#saveAll();
  }

  async deleteOpen(): Promise<void> {
    await this.#saving;
    const { id } = this.draft;
    await remove(id);
    await this.open(id);
  }

  async #saveAll(): Promise<void> {
    try {
      for (const draft of this.#unsaved) {
        this.#unsaved.delete(draft);
        const { id } = draft;
        await save(draft);
        if (draft.id !== id) showError("Another tab changed this program, so yours is now a copy.");
      }
      this.#hasFailed = false;
    } catch (error) {
      if (!this.#hasFailed) showError(`Your work is not saved: ${messageOf(error)} Download it.`);
      this.#hasFailed = true;
    }
    this.#saving = undefined;
    await this.#list();
  }

  async #show(draft: Draft): Promise<void> {
    this.draft = draft;
    this.#opened(draft.program);
    await this.#list();
  }

  async #list(): Promise<void> {
    const saved = await listSaved().catch((): Saved[] => []);
    const solved = new Set(saved.filter((it) => it.solved).map((it) => it.id));
    const when = new Intl.DateTimeFormat(undefined, {
      month: "short",
      day: "numeric",
      hour: "numeric",
      minute: "2-digit",
    });
    const groups = Object.entries<[string, string][]>({
      "My programs": saved
        .filter((it) => !this.#originals.has(it.id))
        .map((it) => [`${it.name} · ${when.format(it.changed)}`, it.id]),
      ...Object.fromEntries(
        Object.entries(grouped(this.#exercises)).map(([label, all]) => [
          label,
          all.map(({ id, title }, index): [string, string] => [
            `${index + 1}. ${title}${solved.has(`exercise/${id}`) ? " ✓" : ""}`,
            `exercise/${id}`,
          ]),
        ]),
      ),
      Examples: [...this.#originals]
        .filter(([id]) => id.startsWith("example/"))
        .map(([id, { name }]) => [name, id]),
    }).filter(([, items]) => items.length > 0);
    if (this.#listed !== JSON.stringify(groups)) {
      this.#listed = JSON.stringify(groups);
      this.#menu.replaceChildren(
        ...groups.map(([label, items]) =>
          make("optgroup", { label }, ...items.map((item) => new Option(...item))),
        ),
      );
    }
    const { id, stored } = this.draft;
    remember("open", (this.#menu.value = id));
    button("delete").disabled = !stored;
    button("delete").textContent = this.#originals.has(id) ? "Revert" : "Delete";
    if (this.#saving) return;
    byId("saved").textContent = this.#hasFailed ? "Not saved" : stored ? "Saved" : "";
  }
}
