#!/usr/bin/env bash
# Installs whatever the build needs and this machine lacks. Silent when all is there.
source "$(dirname "$0")/common.sh"

has cargo || give_up "Rust is missing: install Rust 1.95 or later with rustup"
has cc || apt_install gcc libc6-dev || give_up "Rust needs a C compiler to link with: install the package gcc"

"$scripts/llvm.sh" install
"$scripts/wasm-targets.sh"
"$scripts/crates.sh" restore
