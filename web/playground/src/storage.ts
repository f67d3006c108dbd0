// Saved work, in IndexedDB. Later releases must go on opening version 1.

import { createStore, delMany, get, getMany, keys, promisifyRequest } from "idb-keyval";
import * as v from "valibot";

import { type Attached, FIELDS, newProgram, type Program } from "./program.js";

/** The sites of several courses may share an origin. */
const SITE = `rmpi-playground ${new URL(".", location.href).pathname}`;
const store = createStore(SITE, "work");

const Version1 = v.object({
  ...FIELDS,
  version: v.literal(1),
  id: v.string(),
  changed: v.number(),
  solved: v.boolean(),
});

export type Saved = v.InferOutput<typeof Version1>;

/** A program, and its key in the store. */
export interface Draft {
  id: string;
  program: Program;
  solved: boolean;
  /** What this tab last read or wrote there, if anything. */
  stored?: Attached & { changed: number };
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
  const { solved, changed } = parsed.output;
  const program = newProgram({
    ...parsed.output,
    ...(await get<Attached>(`attached/${id}`, store)),
  });
  return { id, program, solved, stored: { changed, files: program.files, module: program.module } };
}

/** If another tab has saved there meanwhile, the draft gets a new id, and both versions stay. */
export async function save(draft: Draft): Promise<void> {
  const { files, module, ...text } = draft.program;
  let { id, stored } = draft;
  const changed = Math.max(Date.now(), (stored?.changed ?? 0) + 1);
  await store("readwrite", (records) => {
    const found = records.get(`text/${id}`) as IDBRequest<Saved | undefined>;
    found.onsuccess = (): void => {
      if (found.result && found.result.changed !== stored?.changed) id = newId();
      if (!found.result || id !== draft.id) stored = undefined;
      const record: Saved = { ...text, version: 1, id, changed, solved: draft.solved };
      records.put(record, `text/${id}`);
      if (stored?.files !== files || stored.module !== module) {
        records.put({ files, module }, `attached/${id}`);
      }
    };
    return promisifyRequest(records.transaction);
  });
  Object.assign(draft, { id, stored: { changed, files, module } });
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
