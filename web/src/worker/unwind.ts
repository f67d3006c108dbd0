// Ends a guest's code from one of its imports. An exception of JavaScript's would not do: C++ would run
// destructors for it, or catch it. Only a trap passes through.

/** `(module (func (export "trap") unreachable))` */
const TRAPPING = "AGFzbQEAAAABBAFgAAADAgEABwgBBHRyYXAAAAoFAQMAAAs=";

let reason: unknown;

export function unwind(error: unknown): never {
  // A call for a thread that has ended comes here twice, the second time with the trap.
  reason ??= error;
  const bytes = Uint8Array.from(atob(TRAPPING), (letter) => letter.charCodeAt(0));
  const { trap } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
  return (trap as () => never)();
}

/** What was given to {@link unwind}, if that is why a guest has thrown this. */
export function reasonFor(caught: unknown): unknown {
  const given = reason ?? caught;
  reason = undefined;
  return given;
}
