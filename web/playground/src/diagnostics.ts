// Turns the compiler's log and a run's reports into diagnostics on the editor's lines.

import type { Finding, Frame, Outcome } from "rmpi-wasm";

/** The program's sources, by name. */
type Texts = ReadonlyMap<string, string>;

export interface Place {
  file: string;
  line: number;
}

export interface LineDiagnostic extends Place {
  /** In bytes from 1, as clang counts. Without one, the whole line is meant. */
  column?: number;
  severity: "error" | "warning";
  message: string;
}

const withoutFolder = (path: string): string => path.replace(/^(\.?\/)+/, "");

/** Where a frame is, if that is in one of the sources. */
export function placeIn(texts: Texts, frame: Frame | null | undefined): Place | undefined {
  const file = withoutFolder(frame?.file ?? "");
  return texts.has(file) && frame?.line ? { file, line: frame.line } : undefined;
}

export function fromCompiler(texts: Texts, log: string): LineDiagnostic[] {
  const diagnostics: LineDiagnostic[] = [];
  // An error inside a header that is not the program's is shown on the line that led to it.
  let foreign: string | undefined;
  for (const text of log.split("\n")) {
    const [, path = "", line, column, kind, message = ""] =
      /^(.+?):(\d+):(\d+): (?:fatal )?(error|warning|note): (.*)/.exec(text) ?? [];
    const file = withoutFolder(path);
    const at = { file, line: Number(line), column: Number(column) };
    if (kind === "error" || kind === "warning") {
      if (texts.has(file)) diagnostics.push({ ...at, severity: kind, message });
      foreign = !texts.has(file) && kind === "error" ? message : undefined;
    } else if (texts.has(file) && foreign) {
      diagnostics.push({ ...at, severity: "error", message: foreign });
      foreign = undefined;
    }
    const [unlinked, symbol] = /undefined symbol: (\w+)/.exec(text) ?? [];
    if (unlinked && symbol) {
      const use = new RegExp(`\\b${symbol}\\b`);
      for (const [file, source] of texts) {
        const line = source.split("\n").findIndex((it) => use.test(it)) + 1;
        if (line > 0) diagnostics.push({ file, line, severity: "error", message: unlinked });
      }
    }
  }
  return diagnostics;
}

function atFrame(
  texts: Texts,
  frames: (Frame | null)[],
  rest: Omit<LineDiagnostic, keyof Place>,
): LineDiagnostic[] {
  const place = frames.map((frame) => placeIn(texts, frame)).find(Boolean);
  return place ? [{ ...place, ...rest }] : [];
}

export function fromFinding(
  texts: Texts,
  finding: Finding,
  severity: LineDiagnostic["severity"],
): LineDiagnostic[] {
  return finding.mentions.flatMap(({ rank, did, place }) =>
    atFrame(texts, [place], { severity, message: `rank ${rank} ${did}: ${finding.message}` }),
  );
}

export function fromOutcome(texts: Texts, outcome: Outcome, report: string): LineDiagnostic[] {
  if (outcome.kind === "deadlock") {
    const { groups, causes } = outcome.detail;
    return [
      ...groups.flatMap((it) => atFrame(texts, it.calls, { severity: "error", message: it.text })),
      ...causes.flatMap((it) =>
        atFrame(texts, [it.place], { severity: "warning", message: it.text }),
      ),
    ];
  }
  if (outcome.kind !== "failed") return [];
  const { cause, backtrace } = outcome.detail;
  if (cause.kind === "misuse") return fromFinding(texts, cause.detail, "error");
  return atFrame(texts, backtrace, { severity: "error", message: report.split("\n")[0] ?? "" });
}
