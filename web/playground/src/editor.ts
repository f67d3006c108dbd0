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
import {
  type ChangeDesc,
  ChangeSet,
  EditorState,
  type Extension,
  type Line,
  StateEffect,
  StateField,
  type Text,
  type TransactionSpec,
} from "@codemirror/state";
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

import type { LineDiagnostic, Place } from "./diagnostics.js";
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

const runBegins = StateEffect.define();

/** The text that the latest run had, and what has been done to it since. */
const sinceRun = StateField.define<{ doc: Text; changes: ChangeDesc }>({
  create: ({ doc }) => ({ doc, changes: ChangeSet.empty(doc.length) }),
  update: (ran, { effects, newDoc, changes }) =>
    effects.some((it) => it.is(runBegins))
      ? { doc: newDoc, changes: ChangeSet.empty(newDoc.length) }
      : { doc: ran.doc, changes: ran.changes.composeDesc(changes) },
});

const languageOf = (name: string): typeof C => (isPython(name) ? PYTHON : C);

function lineOf(doc: Text, number: number): Line {
  return doc.line(Math.max(1, Math.min(number, doc.lines)));
}

function rangeOf(state: EditorState, diagnostic: LineDiagnostic): Diagnostic {
  const { line, column, severity, message } = diagnostic;
  const { text, from, to } = lineOf(state.doc, line);
  if (!column) return { from: to - text.trimStart().length, to, severity, message };
  const before = new TextDecoder().decode(new TextEncoder().encode(text).slice(0, column - 1));
  const at = Math.min(to, from + before.length);
  return { from: at, to: state.wordAt(at)?.to ?? Math.min(to, at + 1), severity, message };
}

export class Editor {
  /** The name of the file that is in view. */
  shown = "";
  onShow = (): void => undefined;
  readonly #view = new EditorView({ parent: byId("editor") });
  readonly #listener: Extension;
  /** Of each file, by its name. */
  #states = new Map<string, EditorState>();

  constructor(edited: (name: string, text: string) => void) {
    this.#listener = EditorView.updateListener.of(({ docChanged, selectionSet, state }) => {
      this.#states.set(this.shown, state);
      if (docChanged) edited(this.shown, state.doc.toString());
      if (docChanged || selectionSet) {
        byId("signature").replaceChildren(signatureAtCursor(state) ?? this.#hint);
      }
    });
  }

  /** Shows another program's first file. Each has a history of its own. */
  open(texts: Map<string, string>): void {
    this.#states.clear();
    this.update(texts, [...texts.keys()][0] ?? "");
  }

  /** Follows a change of the open program's files. One that was only renamed keeps its history. */
  update(texts: Map<string, string>, shown: string): void {
    const renamed = [...this.#states.keys()].find((name) => !texts.has(name));
    const stateOf = (name: string, doc: string): EditorState => {
      const before = this.#states.has(name) ? name : (renamed ?? "");
      const old = this.#states.get(before);
      if (old?.doc.toString() === doc && languageOf(before) === languageOf(name)) return old;
      const extensions = [languageOf(name).extensions, EXTENSIONS, sinceRun, this.#listener];
      return EditorState.create({ doc, extensions });
    };
    this.#states = new Map(Array.from(texts, ([name, doc]) => [name, stateOf(name, doc)]));
    this.show(shown);
  }

  show(name: string): void {
    const state = this.#states.get(name);
    if (!state) return;
    this.shown = name;
    if (state !== this.#view.state) {
      this.#view.setState(state);
      this.#view.dispatch({ scrollIntoView: true });
      byId("signature").replaceChildren(this.#hint);
    }
    this.onShow();
  }

  get #hint(): string {
    return `Type ${languageOf(this.shown).start} for completions. Esc and then Tab leaves the editor.`;
  }

  /** From now on, a place is one in the files as they are now, however they are edited. */
  beginRun(): void {
    this.#changeEach(() => ({ effects: runBegins.of(null) }));
  }

  mark(diagnostics: LineDiagnostic[]): void {
    this.#changeEach((name, state) => {
      const ranges = diagnostics.filter((it) => it.file === name).map((it) => rangeOf(state, it));
      return setDiagnostics(state, ranges);
    });
  }

  /** Scrolls a line of the latest run into view, and may put the cursor or also the focus there. */
  goTo({ file, line }: Place, moves: "view" | "cursor" | "focus"): void {
    if (!this.#states.has(file)) return;
    this.show(file);
    const { state } = this.#view;
    const { doc, changes } = state.field(sinceRun);
    const start = (it: Line): number => it.to - it.text.trimStart().length;
    const anchor = start(state.doc.lineAt(changes.mapPos(start(lineOf(doc, line)), 1)));
    const effects = EditorView.scrollIntoView(anchor, { yMargin: 80 });
    this.#view.dispatch({ effects, selection: moves === "view" ? undefined : { anchor } });
    if (moves === "focus") this.#view.focus();
  }

  #changeEach(change: (name: string, state: EditorState) => TransactionSpec): void {
    for (const [name, state] of this.#states) {
      if (name === this.shown) this.#view.dispatch(change(name, this.#view.state));
      else this.#states.set(name, state.update(change(name, state)).state);
    }
  }
}
