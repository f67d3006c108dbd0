#!/bin/sh
# Fuzzes the loader, or a node's link, for so many seconds. It needs `cargo install cargo-fuzz`, and
# no nightly Rust, since neither has any `unsafe` for a sanitizer to check.
set -eu
usage="usage: fuzz/run.sh loader|link SECONDS"
target=${1:?$usage} seconds=${2:?$usage}
cd "$(dirname "$0")"
if [ "$target" = loader ]; then
    mkdir -p corpus/loader
    clang-22 --target=wasm64 -O2 -gline-tables-only -nostdlib --no-wasm-opt \
        -Wl,--stack-first,-z,stack-size=131072,--export=__stack_pointer -o corpus/loader/seed.wasm seed.c
    set -- -max_len=4096 -len_control=0
else
    set -- -max_len=1024
fi
exec cargo fuzz run --sanitizer none --features "$target" "$target" -- -max_total_time="$seconds" -timeout=20 "$@"
