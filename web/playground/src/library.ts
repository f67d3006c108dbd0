// The list of programs, and the one that is open. Each has its own key in the store, so opening one
// never overwrites another.

import welcome from "../welcome.c";
import { button, byId, showError, showNotice, make, messageOf } from "./dom.js";
import {
  changesSince,
  editionOf,
  type Exercise,
  grouped,
  starterOf,
  successorOf,
} from "./exercises.js";
import { hasSameTexts, newProgram, type Program } from "./program.js";
import {
  type Draft,
  leaveUnsaved,
  listSaved,
  load,
  newId,
  recall,
  remember,
  remove,
  save,
  saveUnsaved,
} from "./storage.js";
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
  #edits = 0;
  #hasAskedToPersist = false;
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
      const hasNewInput = ({ program, stored }: Draft): boolean =>
        program.files !== stored?.files && program.files.length > 0;
      if (this.#hasFailed || [...this.#unsaved].some(hasNewInput)) event.preventDefault();
    });
    addEventListener("pagehide", () => {
      this.#unsaved.forEach(leaveUnsaved);
    });
    // Work that another tab has done meanwhile goes on here, and does not fork.
    addEventListener("focus", () => {
      this.#followOtherTab().catch(() => undefined);
    });
  }

  async open(id: string): Promise<void> {
    await this.#saving;
    const original = this.#originals.get(id);
    const saved =
      [...this.#unsaved].find((it) => it.id === id) ?? (await load(id).catch(() => undefined));
    const draft = saved ?? (original && { id, program: { ...original }, solved: false });
    if (!draft) return this.open(WELCOME);
    const exercise = this.#exercises.find((it) => id === `exercise/${it.id}`);
    if (exercise) {
      Object.assign(draft.program, changesSince(draft.edition, exercise, draft.program));
      draft.edition = editionOf(exercise);
    }
    await this.#show(draft);
  }

  async openLast(): Promise<void> {
    // Where the browser stores nothing, the first attempt to save work says so.
    await saveUnsaved((id) => this.#originals.get(id)).catch(() => undefined);
    const moved = await this.#followRenamings().catch(() => undefined);
    const last = recall("open") ?? WELCOME;
    await this.open(moved?.get(last) ?? last);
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
    this.#save(this.draft);
  }

  /** Keeps a copy of the open program as it is now, since some of it is about to go. */
  setAside(): void {
    const { program, solved } = this.draft;
    this.#save({ id: newId(), program: { ...program }, solved });
    showNotice(`${program.name} as it was is kept under “My programs”.`);
  }

  /** Whether the open program is an example or an exercise, and so can be reverted. */
  get hasOriginal(): boolean {
    return this.#originals.has(this.draft.id);
  }

  async deleteOpen(): Promise<void> {
    const { draft } = this;
    const original = this.#originals.get(draft.id);
    const { stdin, files } = draft.program;
    const hasOwnInput = stdin !== original?.stdin || files.length > original.files.length;
    if (original && (hasOwnInput || !hasSameTexts(original, draft.program))) this.setAside();
    await this.#saving;
    if (original && this.#hasFailed) return;
    this.#unsaved.delete(draft);
    await remove(draft.id);
    await this.open(draft.id);
  }

  #save(draft: Draft): void {
    this.#unsaved.add(draft);
    this.#edits++;
    byId("saved").textContent = "Saving…";
    this.#saving ??= this.#saveAll();
    // Without it, a browser may clear the work when its disk is full, and Safari does after a week.
    if (!this.#hasAskedToPersist) navigator.storage.persist().catch(() => false);
    this.#hasAskedToPersist = true;
  }

  /** A draft counts as unsaved until a write that began after the last edit has ended. */
  async #saveAll(): Promise<void> {
    try {
      while (this.#unsaved.size > 0) {
        for (const draft of [...this.#unsaved]) {
          const [{ id }, edits] = [draft, this.#edits];
          await save(draft);
          if (edits === this.#edits) this.#unsaved.delete(draft);
          if (draft.id !== id)
            showError("Another tab changed this program, so yours is now a copy.");
        }
      }
      this.#hasFailed = false;
    } catch (error) {
      if (!this.#hasFailed) showError(`Your work is not saved: ${messageOf(error)} Download it.`);
      this.#hasFailed = true;
    }
    this.#saving = undefined;
    await this.#list();
  }

  async #followOtherTab(): Promise<void> {
    const { draft } = this;
    const found = await load(draft.id);
    const isNewer = found && found.stored?.changed !== draft.stored?.changed;
    if (isNewer && draft === this.draft && !this.#unsaved.has(draft)) await this.open(draft.id);
    else await this.#list();
  }

  /** Moves work on exercises whose folders have new names. Resolves to the new id for each old one. */
  async #followRenamings(): Promise<Map<string, string>> {
    const [saved, moved] = [await listSaved(), new Map<string, string>()];
    const taken = new Set(saved.map((it) => it.id));
    for (const { id, exercise, edition } of saved) {
      if (id !== `exercise/${exercise ?? ""}` || this.#originals.has(id)) continue;
      const successor = successorOf(exercise ?? "", edition?.title, this.#exercises);
      const [draft, newer] = [await load(id), `exercise/${successor?.id ?? ""}`];
      if (!successor || !draft || taken.has(newer)) continue;
      await save({
        ...draft,
        id: newer,
        program: { ...draft.program, exercise: successor.id },
        stored: undefined,
      });
      await remove(id);
      taken.add(newer);
      moved.set(id, newer);
    }
    return moved;
  }

  async #show(draft: Draft): Promise<void> {
    this.draft = draft;
    this.#opened(draft.program);
    await this.#list();
  }

  async #list(): Promise<void> {
    const stored = await listSaved().catch((): Saved[] => []);
    const unlisted = [...this.#unsaved].filter(({ id }) => stored.every((it) => it.id !== id));
    const saved = [
      ...unlisted.map(({ id, program, solved }) => ({
        ...program,
        id,
        solved,
        changed: Date.now(),
      })),
      ...stored,
    ];
    // A copy of an exercise counts too.
    const solved = new Set(saved.filter((it) => it.solved).map((it) => it.exercise));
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
            `${index + 1}. ${title}${solved.has(id) ? " ✓" : ""}`,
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
    const isSaved = this.draft.stored !== undefined;
    remember("open", (this.#menu.value = this.draft.id));
    button("delete").disabled = !isSaved;
    button("delete").textContent = this.hasOriginal ? "Revert" : "Delete";
    if (this.#saving) return;
    byId("saved").textContent = this.#hasFailed ? "Not saved" : isSaved ? "Saved" : "";
  }
}
