#!/usr/bin/env bash
# Makes sure that the active Rust toolchain has rustfmt and clippy.
source "$(dirname "$0")/common.sh"

{ cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 && exit
say "installing rustfmt and clippy with rustup"
rustup component add rustfmt clippy || give_up "the lints need the packages rustfmt and clippy"
