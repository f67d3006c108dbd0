// Finds out whether this browser can run ranks, before the compiler is fetched for nothing.

/** For each feature of WebAssembly that ranks need, the sections of the least module that has it. */
const FEATURES = {
  threads: [5, 4, 1, 3, 0, 0],
  SIMD: [1, 5, 1, 96, 1, 123, 0],
};
const HEADER = [0, 97, 115, 109, 1, 0, 0, 0];

export function lackingFeature(): string | undefined {
  const has = (sections: number[]): boolean =>
    "WebAssembly" in globalThis && WebAssembly.validate(new Uint8Array([...HEADER, ...sections]));
  const [missing] = Object.entries(FEATURES).find(([, sections]) => !has(sections)) ?? [];
  // Every browser hides it from a page that is not isolated, and WebKitGTK from all pages.
  const cannotShare = globalThis.crossOriginIsolated && !("SharedArrayBuffer" in globalThis);
  const lacked = missing ?? (cannotShare ? "shared memory" : undefined);
  const advice = "Use a current Chrome, Edge, Firefox or Safari.";
  return lacked && `Ranks cannot run here: this browser's WebAssembly lacks ${lacked}. ${advice}`;
}
