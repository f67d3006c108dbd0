#!/bin/sh
# Cargo's RUSTC_WRAPPER. With threads, these two crates use unstable features. The variable is not
# given to Cargo itself, which would then build the macros that all crates share again.
RUSTC_BOOTSTRAP=wasm_bindgen,js_sys exec "$@"
