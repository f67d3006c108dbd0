// Completion and signatures, read from the `mpi.h` that programs are compiled with.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { syntaxTree } from "@codemirror/language";
import type { EditorState } from "@codemirror/state";

import { make } from "./dom.js";

/** The calls that a course starts with. They come first among completions. */
const SUMMARIES: Record<string, string | undefined> = {
  MPI_Init: "Starts MPI.",
  MPI_Finalize: "Ends MPI. Every rank must call it.",
  MPI_Comm_rank: "Gives this rank's number, from 0.",
  MPI_Comm_size: "Gives the number of ranks.",
  MPI_Comm_split: "Makes a communicator for each colour, ordered by key.",
  MPI_Send: "Sends a message. It may wait until the receive has started.",
  MPI_Recv: "Waits for a message from that source with that tag.",
  MPI_Sendrecv: "Sends and receives at once, so that neither waits for the other.",
  MPI_Isend: "Starts a send. Leave the buffer alone until a wait has completed it.",
  MPI_Irecv: "Starts a receive. The data is there once a wait has completed it.",
  MPI_Wait: "Waits until a request is complete.",
  MPI_Waitall: "Waits until all the requests are complete.",
  MPI_Barrier: "Waits until every rank has called it.",
  MPI_Bcast: "Copies the root's buffer to every rank.",
  MPI_Scatter: "Deals one piece of the root's buffer to each rank.",
  MPI_Gather: "Collects one piece from each rank at the root.",
  MPI_Reduce: "Combines every rank's values at the root.",
  MPI_Allreduce: "Combines every rank's values, and gives all of them the result.",
  MPI_Put: "Writes into another rank's window.",
  MPI_Get: "Reads from another rank's window.",
  MPI_Win_fence: "Completes all accesses to the window, and allows new ones.",
  MPI_Wtime: "Gives the time in seconds.",
};

const FUNCTIONS = new Map(
  Array.from(MPI_HEADER.matchAll(/^(?!typedef)\w+ (MPI_\w+)\((.*)\);$/gm), (it) => [
    it[1] ?? "",
    (it[2] ?? "").split(", "),
  ]),
);

function signature(name: string, active = -1): HTMLElement {
  const parameters = (FUNCTIONS.get(name) ?? []).flatMap((text, index) => [
    index > 0 ? ", " : "",
    index === active ? make("b", {}, text) : text,
  ]);
  const code = make("code", {}, `${name}(`, ...parameters, ")");
  return make("div", {}, code, make("div", {}, SUMMARIES[name] ?? ""));
}

function named(pattern: RegExp, type: string): Completion[] {
  return Array.from(MPI_HEADER.matchAll(pattern), ([, label = ""]) => ({ label, type }));
}

const COMPLETIONS: Completion[] = [
  ...Array.from(FUNCTIONS.keys(), (label) => ({
    label,
    type: "function",
    boost: SUMMARIES[label] ? 50 : 0,
    info: () => signature(label),
  })),
  ...named(/^(?:#define| +) ?(MPI_[A-Z0-9_]+) /gm, "constant"),
  ...named(/^(?:typedef|\}) .*?(MPI_\w+);$/gm, "type"),
];

export function completeMpi(context: CompletionContext): CompletionResult | null {
  const word = context.matchBefore(/\w+/);
  const isProse = /Comment|String/.test(syntaxTree(context.state).resolve(context.pos, -1).name);
  if (isProse || !(context.explicit || /^mpi/i.test(word?.text ?? ""))) return null;
  return { from: word?.from ?? context.pos, options: COMPLETIONS, validFor: /^\w*$/ };
}

/** The MPI call that the cursor is in or on, with its current parameter in bold. */
export function signatureAtCursor(state: EditorState): HTMLElement | undefined {
  const { head } = state.selection.main;
  const word = state.wordAt(head);
  const name = word ? state.sliceDoc(word.from, word.to) : "";
  if (FUNCTIONS.has(name)) return signature(name);

  // By the text and not by the syntax tree, since a call that is being typed does not parse.
  const before = state.sliceDoc(Math.max(0, head - 1000), head);
  const open: { name: string; commas: number }[] = [];
  for (const [token, callee] of before.matchAll(/"(?:\\.|[^"\n])*"|\/\/.*|(\w*)\s*[({]|[)},;]/g)) {
    const innermost = open.at(-1);
    if (callee !== undefined) open.push({ name: callee, commas: 0 });
    else if (token === "," && innermost) innermost.commas++;
    else if (token === ")" || token === "}") open.pop();
    else if (token === ";") open.length = 0;
  }
  const call = open.findLast((it) => FUNCTIONS.has(it.name));
  return call && signature(call.name, call.commas);
}
