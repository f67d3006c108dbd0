// Saved work, in IndexedDB. Later releases must go on opening version 1.

import { createStore, delMany, get, getMany, keys, promisifyRequest } from "idb-keyval";
import * as v from "valibot";

import { type Attached, FIELDS, newProgram, type Program } from "./program.js";

/** The sites of several courses may share an origin. */
const SITE = `rmpi-playground ${new URL(".", location.href).pathname}`;
const store = createStore(SITE, "work");

const Edition = v.object({
  ...v.pick(v.object(FIELDS), ["ranks", "args", "stdin", "seed", "cluster", "survive", "kill"])
    .entries,
  title: v.string(),
  files: v.array(v.string()),
});
export type Edition = v.InferOutput<typeof Edition>;

const Version1 = v.object({
  ...FIELDS,
  version: v.literal(1),
  id: v.string(),
  changed: v.number(),
  solved: v.boolean(),
  edition: v.optional(Edition),
});

export type Saved = v.InferOutput<typeof Version1>;

/** A program, and its key in the store. */
export interface Draft {
  id: string;
  program: Program;
  solved: boolean;
  edition?: Edition;
  /** What this tab last read or wrote there, if anything. */
  stored?: Attached & { changed: number };
  /** The time in the record that it has last begun to write. */
  writing?: number;
}

export function newId(): string {
  return `program/${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
}

/** The latest first. Records of a later release are left alone. */
export async function listSaved(): Promise<Saved[]> {
  const names = (await keys<string>(store)).filter((key) => key.startsWith("text/"));
  const records = await getMany<unknown>(names, store);
  const parsed = records.map((record) => v.safeParse(Version1, record));
  return parsed
    .flatMap((it) => (it.success ? [it.output] : []))
    .sort((a, b) => b.changed - a.changed);
}

export async function load(id: string): Promise<Draft | undefined> {
  const parsed = v.safeParse(Version1, await get(`text/${id}`, store));
  if (!parsed.success) return undefined;
  const { solved, edition, changed } = parsed.output;
  const program = newProgram({
    ...parsed.output,
    ...(await get<Attached>(`attached/${id}`, store)),
  });
  return {
    id,
    program,
    solved,
    edition,
    stored: { changed, files: program.files, module: program.module },
  };
}

/** If another tab has saved there meanwhile, the draft gets a new id, and both versions stay. */
export async function save(draft: Draft): Promise<void> {
  const { files, module, ...text } = draft.program;
  let { id, stored } = draft;
  const changed = (draft.writing = Math.max(Date.now(), (stored?.changed ?? 0) + 1));
  await store("readwrite", (records) => {
    const found = records.get(`text/${id}`) as IDBRequest<Saved | undefined>;
    found.onsuccess = (): void => {
      if (found.result && found.result.changed !== stored?.changed) id = newId();
      if (!found.result || id !== draft.id) stored = undefined;
      const { solved, edition } = draft;
      const record: Saved = { ...text, version: 1, id, changed, solved, edition };
      records.put(record, `text/${id}`);
      if (stored?.files !== files || stored.module !== module) {
        records.put({ files, module }, `attached/${id}`);
      }
    };
    return promisifyRequest(records.transaction);
  });
  Object.assign(draft, { id, stored: { changed, files, module } });
}

const UNSAVED = `${SITE} unsaved `;
const Unsaved = v.object({ ...Version1.entries, follows: v.array(v.number()) });

/**
 * A page that is going away cannot wait for IndexedDB, but can write to `localStorage`. That has no
 * room for input files.
 */
export function leaveUnsaved({ id, program, solved, edition, stored, writing }: Draft): void {
  const follows = [stored?.changed ?? 0, writing ?? 0];
  const record = {
    ...program,
    files: undefined,
    module: undefined,
    version: 1,
    id,
    changed: Date.now(),
    solved,
    edition,
    follows,
  };
  localStorage.setItem(UNSAVED + newId(), JSON.stringify(record));
}

/** Saves what earlier pages have left. `original` has the input of a program that was never saved. */
export async function saveUnsaved(original: (id: string) => Program | undefined): Promise<void> {
  for (const key of Object.keys(localStorage).filter((it) => it.startsWith(UNSAVED))) {
    const parsed = v.safeParse(Unsaved, JSON.parse(localStorage.getItem(key) ?? "null"));
    if (!parsed.success) continue;
    const { id, solved, edition, follows } = parsed.output;
    const found = await load(id);
    const { files, module } = found?.program ?? original(id) ?? {};
    // Otherwise another tab has saved there, and this becomes a copy.
    const stored = follows.includes(found?.stored?.changed ?? 0) ? found?.stored : undefined;
    await save({
      id,
      program: newProgram({ ...parsed.output, files, module }),
      solved,
      edition,
      stored,
    });
    localStorage.removeItem(key);
  }
}

export function remove(id: string): Promise<void> {
  return delMany([`text/${id}`, `attached/${id}`], store);
}

/** A preference: this tab's own, or else that of the last tab to set it. */
export function recall(name: string): string | null {
  try {
    return sessionStorage.getItem(`${SITE} ${name}`) ?? localStorage.getItem(`${SITE} ${name}`);
  } catch {
    return null;
  }
}

export function remember(name: string, value: string): void {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(`${SITE} ${name}`, value);
  } catch {
    // The browser stores nothing, which the first attempt to save work reports.
  }
}
