#!/usr/bin/env bash
# Usage: rust-threads.sh LINK
# Makes LINK lead to a Rust sysroot whose wasm32-unknown-unknown has threads, for the browser's
# engines, which share a memory. rustup has none, so it is built from the active toolchain's source.
source "$(dirname "$0")/common.sh"

target=wasm32-unknown-unknown

build() {
    make_work_folder
    local source
    source=$(rust_source)
    say "building Rust's standard library with threads for $target in $part"
    build_rust_library "$source" sysroot $target compiler-builtins-mem -Ctarget-feature=+atomics
    mkdir -p "$part/lib/rustlib/$target/lib"
    cp "$work/build/$target"/release/deps/*.rlib "$part/lib/rustlib/$target/lib"
}

cached "rust-threads-$(rustc -vV | cksum | cut -d ' ' -f 1)" build
mkdir -p "$(dirname "$1")"
[ "$(readlink "$1")" = "$part" ] || ln -sfn "$part" "$1"
