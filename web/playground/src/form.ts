// The controls that hold a program's name, settings and input.

import { button, byId, input, make, on } from "./dom.js";
import { showBytes } from "./format.js";
import { type Bytes, fileName, isPython, SOURCE_NAME, type Program } from "./program.js";

const MAX_FILE_SIZE = 256e6;

export async function bytesOf(file: File): Promise<Bytes> {
  if (file.size > MAX_FILE_SIZE) {
    throw new Error(
      `${file.name} is larger than the ${showBytes(MAX_FILE_SIZE)} that a file may be.`,
    );
  }
  return new Uint8Array(await file.arrayBuffer());
}

/** Lets a button stand for a hidden file input. */
export function onPick(id: string, take: (files: File[]) => Promise<void>): void {
  const picker = input(`${id}-file`);
  on(id, "click", picker.click.bind(picker));
  on(picker.id, "change", async () => {
    const files = [...(picker.files ?? [])];
    picker.value = "";
    await take(files);
  });
}

export class Form {
  readonly #stdin = byId("stdin", HTMLTextAreaElement);
  readonly #current: () => Program;
  readonly #edit: (change: Partial<Program>) => void;

  constructor(current: () => Program, edit: (change: Partial<Program>) => void) {
    this.#current = current;
    this.#edit = edit;
    const changes: Record<string, (control: HTMLInputElement) => Partial<Program>> = {
      ranks: (it) => ({ ranks: it.valueAsNumber }),
      args: (it) => ({ args: it.value }),
      seed: (it) => ({ seed: it.value ? it.valueAsNumber : null }),
      strict: (it) => ({ strict: it.checked }),
      trace: (it) => ({ trace: it.checked }),
    };
    for (const [id, change] of Object.entries(changes)) {
      on(id, "input", () => {
        if (input(id).validity.valid) edit(change(input(id)));
      });
    }
    on("stdin", "input", () => {
      edit({ stdin: this.#stdin.value });
      this.#showInput();
    });
    on("name", "change", () => {
      const name = fileName(input("name").value);
      if (SOURCE_NAME.test(name)) edit({ name });
      this.show();
    });
    onPick("add", this.addFiles.bind(this));
  }

  show(): void {
    const { name, ranks, args, seed, strict, trace, stdin, module } = this.#current();
    for (const [id, value] of Object.entries({ name, ranks, args, seed })) {
      input(id).value = String(value ?? "");
    }
    input("strict").checked = strict;
    input("trace").checked = trace;
    this.#stdin.value = stdin;
    const hasModule = module !== null;
    input("name").readOnly = button("get-source").hidden = hasModule;
    button("get-module").hidden = isPython(name);
    byId("editor").hidden = byId("signature").hidden = hasModule;
    byId("module").hidden = !hasModule;
    byId("module").textContent =
      `${name} is a compiled module of ${showBytes(module?.length ?? 0)}. Press Run.`;
    this.#showInput();
  }

  async addFiles(given: File[]): Promise<void> {
    const added = await Promise.all(
      given.map(async (it) => ({ name: it.name, bytes: await bytesOf(it) })),
    );
    const kept = this.#current().files.filter((old) => added.every((it) => it.name !== old.name));
    this.#setFiles([...kept, ...added]);
  }

  #setFiles(files: Program["files"]): void {
    this.#edit({ files });
    this.#showInput();
  }

  #showInput(): void {
    const { files, stdin } = this.#current();
    const items = files.map((file) => {
      const onclick = this.#setFiles.bind(
        this,
        files.filter((it) => it !== file),
      );
      const size = make("span", { className: "faint" }, ` ${showBytes(file.bytes.length)} `);
      const remove = make(
        "button",
        { onclick, className: "place", ariaLabel: `Remove ${file.name}` },
        "Remove",
      );
      return make("li", {}, make("code", {}, file.name), size, remove);
    });
    byId("files").replaceChildren(...items);
    const given = files.length + Number(stdin !== "");
    byId("input-tab").textContent = given ? `Input (${given})` : "Input";
  }
}
