// The controls that hold a program's settings and input.

import { button, byId, input, make, on } from "./dom.js";
import { showBytes } from "./format.js";
import { type Program, withFiles } from "./program.js";
import { readFiles } from "./project.js";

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

/** What the list of clusters offers, by the text that describes each. */
const CLUSTERS = {
  "": "none",
  infiniband: "InfiniBand",
  ethernet: "Ethernet",
  internet: "Internet",
};
const OTHER_CLUSTER = "other…";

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
      survive: (it) => ({ survive: it.checked }),
      kill: (it) => ({ kill: it.value }),
      strict: (it) => ({ strict: it.checked }),
      trace: (it) => ({ trace: it.checked }),
    };
    for (const [id, change] of Object.entries(changes)) {
      on(id, "input", () => {
        if (input(id).validity.valid) edit(change(input(id)));
        this.#showInput();
      });
    }
    on("cluster", "change", () => {
      const { value } = byId("cluster", HTMLSelectElement);
      const old = current().cluster || "latency=50us,bandwidth=1GB/s,cores=1";
      const cluster = value === OTHER_CLUSTER ? prompt("The cluster's settings", old) : value;
      if (cluster !== null) edit({ cluster: cluster.trim() });
      this.#showCluster();
    });
    on("stdin", "input", () => {
      edit({ stdin: this.#stdin.value });
      this.#showInput();
    });
    onPick("add", async (files) => {
      this.addFiles(await readFiles(files));
    });
  }

  show(): void {
    const { name, ranks, args, seed, survive, kill, strict, trace, stdin, module } =
      this.#current();
    for (const [id, value] of Object.entries({ ranks, args, seed, kill })) {
      input(id).value = String(value ?? "");
    }
    input("survive").checked = survive;
    input("strict").checked = strict;
    input("trace").checked = trace;
    this.#stdin.value = stdin;
    const hasModule = module !== null;
    button("get-source").hidden = hasModule;
    byId("editor").hidden = byId("signature").hidden = hasModule;
    byId("module").hidden = !hasModule;
    byId("module").textContent =
      `${name} is a compiled module of ${showBytes(module?.length ?? 0)}. Press Run.`;
    this.#showCluster();
    this.#showInput();
  }

  #showCluster(): void {
    const { cluster } = this.#current();
    const all = new Map(Object.entries(CLUSTERS));
    all.set(cluster, all.get(cluster) ?? cluster).set(OTHER_CLUSTER, OTHER_CLUSTER);
    const option = ([value, text]: [string, string]): Node =>
      make("option", { value, selected: value === cluster }, text);
    byId("cluster").replaceChildren(...Array.from(all, option));
  }

  addFiles(added: Program["files"]): void {
    this.#setFiles(withFiles(this.#current().files, added));
  }

  #setFiles(files: Program["files"]): void {
    this.#edit({ files });
    this.#showInput();
  }

  #showInput(): void {
    const { files, stdin, kill } = this.#current();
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
    const given = files.length + Number(stdin !== "") + Number(kill.trim() !== "");
    byId("input-tab").textContent = given ? `Input (${given})` : "Input";
  }
}
