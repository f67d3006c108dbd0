#!/bin/sh
# Fuzzes the loader for so many seconds. It needs `cargo install cargo-fuzz`, and no nightly Rust,
# since the loader has no `unsafe` for a sanitizer to check.
set -eu
seconds=${1:?usage: fuzz/run.sh SECONDS}
cd "$(dirname "$0")"
mkdir -p corpus/loader
clang-22 --target=wasm64 -O2 -gline-tables-only -nostdlib --no-wasm-opt \
    -Wl,--stack-first,-z,stack-size=131072,--export=__stack_pointer -o corpus/loader/seed.wasm seed.c
exec cargo fuzz run --sanitizer none loader -- \
    -max_total_time="$seconds" -max_len=4096 -len_control=0 -timeout=20
