#!/usr/bin/env bash
# Usage: wasm-targets.sh SYSROOT
# Gives the active Rust toolchain the targets wasm32-unknown-unknown and wasm32-wasip1.
#
# rustup is tried first. Where it cannot deliver a target, the standard library is built from
# conda-forge's rust-src and put in the toolchain, with the C library from SYSROOT.
source "$(dirname "$0")/common.sh"

libc=$1/lib/wasm32-wasip1
toolchain=$(rustc --print sysroot)
make_work_folder

installed() { compgen -G "$toolchain/lib/rustlib/$1/lib/libstd-*.rlib" >/dev/null; }

links() { echo 'fn main() { println!("ok") }' | rustc - --target "$1" -o "$work/probe.wasm"; }

build_std() {
    local target=$1 stage=$work/stage/$1/lib
    local source=$work/src/lib/rustlib/src/rust/library
    if [ ! -d "$source" ]; then
        local version
        version=$(rustc -vV | sed -n 's/^release: //p')
        micromamba create -q -y -p "$work/src" -c conda-forge "rust-src=$version" >&2
    fi
    # Build from a neutral folder, so that no project's cargo settings apply.
    # Bitcode is kept because programs built with LTO need it.
    (
        cd "$work"
        unset CARGO_ENCODED_RUSTFLAGS
        RUSTC="$toolchain/bin/rustc" RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=sysroot \
            RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Awarnings --remap-path-prefix=$source=library" \
            "$toolchain/bin/cargo" build --quiet --locked --release --target "$target" \
            --manifest-path "$source/sysroot/Cargo.toml" --target-dir "$work/build" \
            --features backtrace,compiler-builtins-mem
    )
    mkdir -p "$stage"
    cp "$work/build/$target"/release/deps/*.rlib "$stage"

    if [ "$target" = wasm32-wasip1 ]; then
        mkdir -p "$stage/self-contained"
        cp "$libc"/{libc.a,crt1-command.o,crt1-reactor.o} "$stage/self-contained"
    fi

    rm -rf "${toolchain:?}/lib/rustlib/$target"
    mv "$work/stage/$target" "$toolchain/lib/rustlib/$target"
}

for target in wasm32-unknown-unknown wasm32-wasip1; do
    installed $target && continue
    say "installing Rust's target $target with rustup"
    if has timeout; then limit="timeout 180"; else limit=; fi
    $limit rustup target add $target && continue

    has micromamba && [ -w "$toolchain/lib/rustlib" ] ||
        give_up "Rust's target $target is missing: run 'rustup target add $target', or install your system's package of it"
    say "rustup could not; building that target's standard library from conda-forge's rust-src into $toolchain"
    build_std $target
    links $target || give_up "programs for $target do not link"
done
