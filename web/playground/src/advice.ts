// Fits a failure's report to the page, which has other controls and limits than the command.

import type { Result } from "rmpi-wasm";

const STRICT = `This was a strict run. It buffers no send and checks each access to memory, so it also \
stops a program that works elsewhere only by luck.`;

const DEEP_CALLS = `A browser allows a rank only some thousands of calls within each other, far fewer \
than a computer does. If the recursion does end, make it a loop, or use “↓ .wasm” with rmpi-wasm run.`;

export function reportForPage({ report, outcome }: Result, isStrict: boolean): string {
  const isMisuse = outcome.kind === "failed" && outcome.detail.cause.kind === "misuse";
  return [
    report.replace(", or link with -Wl,-z,stack-size=BYTES", ", or make them static").trimEnd(),
    report.includes("call stack exhausted") && DEEP_CALLS,
    isStrict && (isMisuse || outcome.kind === "deadlock") && STRICT,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export const NO_INPUT = "Rank 0 has read its input, which is empty. Type it in the Input tab.";

/** An input that holds nothing, and says when it is read. */
export function emptyInput(onRead: () => void): ReadableStream<Uint8Array> {
  const pull = (controller: ReadableStreamDefaultController): void => {
    onRead();
    controller.close();
  };
  return new ReadableStream<Uint8Array>({ pull }, { highWaterMark: 0 });
}
