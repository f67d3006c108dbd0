// CodeMirror, set up for C, C++ and Python with MPI.

import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { cpp } from "@codemirror/lang-cpp";
import { python, pythonLanguage } from "@codemirror/lang-python";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import {
  type Diagnostic,
  forEachDiagnostic,
  lintGutter,
  lintKeymap,
  setDiagnostics,
} from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, type Line, StateField } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  keymap,
  lineNumbers,
  MatchDecorator,
  ViewPlugin,
  type ViewUpdate,
} from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

import type { LineDiagnostic } from "./diagnostics.js";
import { byId } from "./dom.js";
import { isPython } from "./program.js";
import { completeMpi4py } from "./python.js";
import { completeMpi, signatureAtCursor } from "./signatures.js";

const C = { start: "MPI_", extensions: [cpp(), autocompletion({ override: [completeMpi] })] };
const PYTHON = {
  start: "MPI. or comm.",
  extensions: [
    python(),
    pythonLanguage.data.of({ autocomplete: completeMpi4py }),
    autocompletion(),
  ],
};

const mpiName = new MatchDecorator({
  regexp: /\b(?:MPI[_.]|shmem_)\w+/g,
  decoration: Decoration.mark({ class: "mpi-name" }),
});
const mpiNames = ViewPlugin.define(
  (view) => ({
    decorations: mpiName.createDeco(view),
    update(update: ViewUpdate): void {
      this.decorations = mpiName.updateDeco(update, this.decorations);
    },
  }),
  { decorations: (plugin) => plugin.decorations },
);

/** Writes a line's first diagnostic under it, since a projector or a tablet has no hover. */
const notes = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(_, { state }) {
    const lines = new Map<number, Diagnostic>();
    forEachDiagnostic(state, (diagnostic, from) => {
      const start = state.doc.lineAt(from).from;
      if (lines.get(start)?.severity !== "error") lines.set(start, diagnostic);
    });
    const ranges = Array.from(lines, ([start, { severity, message }]) => {
      const attributes = { class: `marked-${severity}`, "data-note": message };
      return Decoration.line({ attributes }).range(start);
    });
    return Decoration.set(ranges, true);
  },
  provide: (field) => EditorView.decorations.from(field),
});

const EXTENSIONS: Extension = [
  [lineNumbers(), lintGutter(), highlightActiveLine(), highlightActiveLineGutter(), notes],
  [syntaxHighlighting(classHighlighter), mpiNames, bracketMatching(), closeBrackets()],
  [history(), indentOnInput(), indentUnit.of("    ")],
  EditorView.contentAttributes.of({ "aria-label": "Source code" }),
  keymap.of([
    ...[closeBracketsKeymap, defaultKeymap, historyKeymap, searchKeymap, lintKeymap].flat(),
    { key: "Tab", run: acceptCompletion },
    indentWithTab,
  ]),
];

export class Editor {
  readonly #view = new EditorView({ parent: byId("editor") });
  readonly #listener: Extension;
  #language = C;

  constructor(edited: (source: string) => void) {
    this.#listener = EditorView.updateListener.of(({ docChanged, selectionSet, state }) => {
      if (docChanged) edited(state.doc.toString());
      if (docChanged || selectionSet) {
        byId("signature").replaceChildren(signatureAtCursor(state) ?? this.#hint);
      }
    });
  }

  /** Shows another program, with a history of its own. */
  open(name: string, doc: string): void {
    this.#language = isPython(name) ? PYTHON : C;
    const extensions = [this.#language.extensions, EXTENSIONS, this.#listener];
    this.#view.setState(EditorState.create({ doc, extensions }));
    this.#view.dispatch({ scrollIntoView: true });
    byId("signature").replaceChildren(this.#hint);
  }

  /** Follows a change of the open program's name to another language. */
  rename(name: string): void {
    if (isPython(name) !== (this.#language === PYTHON))
      this.open(name, this.#view.state.doc.toString());
  }

  get #hint(): string {
    return `Type ${this.#language.start} for completions. Esc and then Tab leaves the editor.`;
  }

  /** An edit like any other, which can be undone. */
  replace(insert: string): void {
    this.#view.dispatch({ changes: { from: 0, to: this.#view.state.doc.length, insert } });
  }

  mark(diagnostics: LineDiagnostic[]): void {
    const { state } = this.#view;
    const ranges = diagnostics.map(({ line, column, severity, message }) => {
      const { text, from, to } = this.#line(line);
      if (!column) return { from: to - text.trimStart().length, to, severity, message };
      const before = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, column - 1));
      const at = Math.min(to, from + before.length);
      return { from: at, to: state.wordAt(at)?.to ?? Math.min(to, at + 1), severity, message };
    });
    this.#view.dispatch(setDiagnostics(state, ranges));
  }

  /** Scrolls a line into view, without moving the cursor. */
  reveal(line: number): void {
    const effects = EditorView.scrollIntoView(this.#line(line).from, { yMargin: 80 });
    this.#view.dispatch({ effects });
  }

  goTo(line: number): void {
    const { text, to } = this.#line(line);
    this.#view.dispatch({ selection: { anchor: to - text.trimStart().length } });
    this.reveal(line);
    this.#view.focus();
  }

  #line(number: number): Line {
    const { doc } = this.#view.state;
    return doc.line(Math.max(1, Math.min(number, doc.lines)));
  }
}
