// Turns the compiler's log and a run's reports into diagnostics on the editor's lines.

import type { Finding, Frame, Outcome } from "rmpi-wasm";

export interface LineDiagnostic {
  line: number;
  /** In bytes from 1, as clang counts. Without one, the whole line is meant. */
  column?: number;
  severity: "error" | "warning";
  message: string;
}

/** The line of a frame, if it is in the file that is being edited. */
export function lineIn(name: string, place: Frame | null | undefined): number | undefined {
  const isOurs = place?.file?.replace(/^\.?\/+/, "") === name;
  return (isOurs && place.line) || undefined;
}

export function fromCompiler(name: string, source: string, log: string): LineDiagnostic[] {
  const diagnostics: LineDiagnostic[] = [];
  // An error inside a header is shown on the line that led to it.
  let foreign: string | undefined;
  for (const text of log.split("\n")) {
    const [, file, line, column, kind, message = ""] =
      /^(.+?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)/.exec(text) ?? [];
    const at = { line: Number(line), column: Number(column) };
    if (kind === "error" || kind === "warning") {
      if (file === name) diagnostics.push({ ...at, severity: kind, message });
      foreign = file !== name && kind === "error" ? message : undefined;
    } else if (file === name && foreign) {
      diagnostics.push({ ...at, severity: "error", message: foreign });
      foreign = undefined;
    }
    const [unlinked, symbol] = /undefined symbol: (\w+)/.exec(text) ?? [];
    if (unlinked && symbol) {
      const use = new RegExp(`\\b${symbol}\\b`);
      const index = source.split("\n").findIndex((it) => use.test(it));
      if (index >= 0) diagnostics.push({ line: index + 1, severity: "error", message: unlinked });
    }
  }
  return diagnostics;
}

function atFrame(
  name: string,
  places: (Frame | null)[],
  rest: Omit<LineDiagnostic, "line">,
): LineDiagnostic[] {
  const line = places.map((place) => lineIn(name, place)).find(Boolean);
  return line ? [{ line, ...rest }] : [];
}

export function fromFinding(
  name: string,
  finding: Finding,
  severity: LineDiagnostic["severity"],
): LineDiagnostic[] {
  return finding.mentions.flatMap(({ rank, did, place }) =>
    atFrame(name, [place], { severity, message: `rank ${rank} ${did}: ${finding.message}` }),
  );
}

export function fromOutcome(name: string, outcome: Outcome, report: string): LineDiagnostic[] {
  if (outcome.kind === "deadlock") {
    const { groups, causes } = outcome.detail;
    return [
      ...groups.flatMap((it) => atFrame(name, it.calls, { severity: "error", message: it.text })),
      ...causes.flatMap((it) =>
        atFrame(name, [it.place], { severity: "warning", message: it.text }),
      ),
    ];
  }
  if (outcome.kind !== "failed") return [];
  const { cause, backtrace } = outcome.detail;
  if (cause.kind === "misuse") return fromFinding(name, cause.detail, "error");
  return atFrame(name, backtrace, { severity: "error", message: report.split("\n")[0] ?? "" });
}
