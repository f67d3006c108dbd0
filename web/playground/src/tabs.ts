// The tabs of a program's sources. That of the file in the editor is a field for its name.

import { button, byId, input, make, on } from "./dom.js";
import type { Editor } from "./editor.js";
import {
  fileName,
  isPython,
  MAX_SOURCES,
  type Program,
  projectFileName,
  SOURCE_NAME,
  textsOf,
  withTexts,
} from "./program.js";

interface Owner {
  current(): Program;
  edit(change: Partial<Program>): void;
  /** Keeps a copy of the program, before a part of it goes. */
  setAside(): void;
}

export class Tabs {
  readonly #editor: Editor;
  readonly #owner: Owner;

  constructor(editor: Editor, owner: Owner) {
    this.#editor = editor;
    this.#owner = owner;
    editor.onShow = this.#draw.bind(this);
    // At each key, since a reload would not end the field's editing.
    on("name", "input", this.#rename.bind(this));
    on("name", "change", () => (input("name").value = editor.shown));
    on("add-source", "click", () => {
      const ending = isPython(owner.current().name) ? ".py" : ".h";
      const texts = textsOf(owner.current());
      let number = 1;
      while (texts.has(`new${number}${ending}`)) number++;
      this.add(new Map([[`new${number}${ending}`, ""]]));
      input("name").select();
    });
    on("remove-source", "click", () => {
      const texts = textsOf(owner.current());
      if (texts.get(editor.shown)?.trim()) owner.setAside();
      texts.delete(editor.shown);
      this.#set(texts, owner.current().name);
    });
  }

  /** Adds files, in place of any with their names, and shows the first. */
  add(added: Map<string, string>): void {
    const texts = textsOf(this.#owner.current());
    const all = new Map([...texts, ...added]);
    if (all.size > MAX_SOURCES) throw new Error(`A project may have ${MAX_SOURCES} sources.`);
    if ([...texts].some(([name, text]) => all.get(name) !== text)) this.#owner.setAside();
    this.#set(all, [...added.keys()][0] ?? this.#editor.shown);
  }

  #set(texts: Map<string, string>, shown: string): void {
    this.#owner.edit(withTexts(texts));
    this.#editor.update(texts, shown);
  }

  #rename(): void {
    const [program, old] = [this.#owner.current(), this.#editor.shown];
    const [texts, isMain] = [textsOf(program), old === program.name];
    const name = (isMain ? fileName : projectFileName)(input("name").value);
    if (texts.has(name) || (isMain && !SOURCE_NAME.test(name))) return;
    this.#set(new Map(Array.from(texts, ([it, text]) => [it === old ? name : it, text])), name);
  }

  #draw(): void {
    const [program, field, { shown }] = [this.#owner.current(), input("name"), this.#editor];
    // The field is never moved, which would end its editing. Each tab is placed by its `order`.
    for (const tab of byId("tabs").querySelectorAll(".tab")) tab.remove();
    [...textsOf(program).keys()].forEach((name, order) => {
      const onclick = this.#editor.show.bind(this.#editor, name);
      const tab = name === shown ? field : make("button", { className: "tab", onclick }, name);
      tab.style.order = String(order);
      if (tab !== field) byId("tabs").append(tab);
    });
    if (document.activeElement !== field) field.value = shown;
    field.readOnly = button("add-source").hidden = program.module !== null;
    button("remove-source").hidden = shown === program.name;
    button("get-module").hidden = isPython(program.name);
  }
}
