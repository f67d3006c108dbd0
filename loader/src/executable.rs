//! An executable: a module after a few lines of shell script, which let a system run it as `./a.out`.

/// What every executable starts with. Files that a release has written depend on it.
pub const SIGNATURE: &[u8] = b"#!/bin/sh\n# An MPI program for rmpi-wasm.";

/// The module in an executable. Any other file is given back whole.
pub fn module_in(file: &[u8]) -> &[u8] {
    // A module's first byte is zero, and a script has no such byte.
    let start = file.starts_with(SIGNATURE).then(|| file.iter().position(|&byte| byte == 0));
    &file[start.flatten().unwrap_or(0)..]
}

/// An executable that is run by the `rmpi-wasm` at the path `command`, or else by the one on `PATH`.
pub fn of_module(module: &[u8], command: &[u8]) -> Vec<u8> {
    let quoted = Vec::from_iter(command.split(|&byte| byte == b'\'')).join(&br"'\''"[..]);
    let start = b" Its WebAssembly module follows these lines.\nset -- exec \"$0\" \"$@\"\n";
    let lines = [&b"[ -x '"[..], &quoted, b"' ] && exec '", &quoted, b"' \"$@\"\n"].concat();
    [SIGNATURE, start, &lines, b"exec rmpi-wasm \"$@\"\n", module].concat()
}
