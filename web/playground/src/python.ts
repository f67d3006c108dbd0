// What the page needs for Python: completion of mpi4py's names, and the interpreter's address.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { syntaxTree } from "@codemirror/language";
import type { Options } from "rmpi-wasm";

import { isPython, type Program, textsOf } from "./program.js";

const completion = ([label, parameters]: [string, string]): Completion => ({
  label,
  detail: parameters,
  type: parameters ? "function" : "constant",
});
const OF_MODULE = Object.entries(MPI4PY_NAMES.module).map(completion);
const OF_OBJECTS = Object.entries(MPI4PY_NAMES.members).map(completion);

/** Types are not known here, so after any other name come the members of all of mpi4py's classes. */
export function completeMpi4py(context: CompletionContext): CompletionResult | null {
  const [, owner, begun = ""] =
    /(\w*)\.(\w*)$/.exec(context.matchBefore(/\w*\.\w*/)?.text ?? "") ?? [];
  const isProse = /Comment|String/.test(syntaxTree(context.state).resolve(context.pos, -1).name);
  if (owner === undefined || isProse || /^(\d|np$|numpy$)/.test(owner)) return null;
  const options = owner === "MPI" ? OF_MODULE : OF_OBJECTS;
  return { from: context.pos - begun.length, options, validFor: /^\w*$/ };
}

/** The options that run a program if it is a script. Its other sources and its input files may be modules that it imports. */
export function pythonOptions(program: Program): Options {
  if (!isPython(program.name)) return {};
  if (!PYTHON_FOLDER) throw new Error("This site was built without Python: run `make python`.");
  const modules = program.files.filter((it) => isPython(it.name));
  const texts = modules.map((it) => [it.name, new TextDecoder().decode(it.bytes)] as const);
  return {
    python: `${PYTHON_FOLDER}/{}.gzipped`,
    sources: new Map([...texts, ...textsOf(program)]),
  };
}
