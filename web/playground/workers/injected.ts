// The bundler puts this in place of the `fetch` that @yowasp/clang calls.

export { fetchClang as "globalThis.fetch" } from "./packed.js";
