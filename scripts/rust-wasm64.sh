#!/usr/bin/env bash
# Usage: rust-wasm64.sh LINK
# Makes LINK lead to a Rust sysroot with `core` and `alloc` for wasm64-unknown-unknown, for libmpi.
# rustup has none for that target, so they are built from the source of the active toolchain.
source "$(dirname "$0")/common.sh"

target=wasm64-unknown-unknown

build() {
    make_work_folder
    local source
    source=$(rust_source)
    say "building Rust's core library for $target in $part"
    build_rust_library "$source" alloc $target compiler-builtins-mem
    mkdir -p "$part/lib/rustlib/$target/lib"
    cp "$work/build/$target"/release/deps/*.rlib "$part/lib/rustlib/$target/lib"
}

cached "rust-wasm64-$(rustc -vV | cksum | cut -d ' ' -f 1)" build
mkdir -p "$(dirname "$1")"
[ "$(readlink "$1")" = "$part" ] || ln -sfn "$part" "$1"
