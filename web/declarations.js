// Prints the package's `types.d.ts`. Its types that are generated from Rust are copied in, since
// the rest of the engine's declarations is not for users, and needs libraries that they may lack.

import { readFileSync } from "node:fs";

import ts from "typescript";

function statements(path) {
  const text = readFileSync(new URL(path, import.meta.url), "utf8");
  return ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true).statements;
}

const generated = new Map(statements("pkg/engine.d.ts").map((it) => [it.name?.text, it]));
const kept = new Set();

function keepWhatIsNamedIn(node) {
  const name = ts.isExportSpecifier(node) ? node.name : node.typeName;
  if (name && generated.has(name.text)) kept.add(generated.get(name.text));
  node.forEachChild(keepWhatIsNamedIn);
}

for (const statement of statements("pkg/types/types.d.ts")) {
  if (statement.moduleSpecifier) keepWhatIsNamedIn(statement);
  else kept.add(statement);
}
// A set's iteration reaches what is added during it.
for (const statement of kept) {
  keepWhatIsNamedIn(statement);
  console.log(`${statement.getFullText().trim()}\n`);
}
