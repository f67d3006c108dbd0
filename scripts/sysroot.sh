#!/usr/bin/env bash
# Usage: sysroot.sh FOLDER PADDING_CLANG
# Builds the C, C++ and OpenMP libraries for guests from pinned sources, and puts them in FOLDER, which serves
# as clang's sysroot and as its resource folder. The parts are kept, by all that goes into them.
source "$(dirname "$0")/common.sh"

folder=$1
clang=$("$scripts/llvm.sh" find clang)
export CLANG=$clang AR=$("$scripts/llvm.sh" find llvm-ar) NM=$("$scripts/llvm.sh" find llvm-nm)
export PADDING_CLANG=$(cd "$(dirname "$2")" && pwd)/$(basename "$2")
export JOBS=$(getconf _NPROCESSORS_ONLN)

fetch_musl() {
    cached musl-1.2.5 unpack "$debian/m/musl/musl_1.2.5.orig.tar.gz" \
        a9a118bbe84d8764da0ea0d28b3ab3fae8477fc7e4085d90102b8596fc7c75e4
}

# Debian's source of wasi-libc has Doug Lea's allocator, and nothing else of it is used.
fetch_dlmalloc() {
    cached dlmalloc-574b88d unpack "$debian/w/wasi-libc/wasi-libc_0.0~git20241209.574b88d.orig.tar.xz" \
        ab7e3173275ee4f21842954c7b07ada519e286e02e95de9163bdbf80b8646a85
}

build_libc() {
    local into=$part musl dlmalloc
    fetch_musl
    musl=$part
    fetch_dlmalloc
    dlmalloc=$part
    part=$into
    say "building the C library in $part"
    "$scripts/sysroot/libc.sh" "$musl" "$dlmalloc" "$part"
}

build_llvm_runtimes() {
    local into=$part llvm
    fetch_llvm
    llvm=$part
    part=$into
    say "building LLVM's runtimes and the C++ library in $part"
    "$scripts/sysroot/llvm.sh" "$llvm" "$libc" "$part"
}

build_openmp() {
    local into=$part llvm
    fetch_llvm
    llvm=$part
    part=$into
    say "building LLVM's OpenMP runtime in $part"
    "$scripts/sysroot/openmp.sh" "$llvm" "$libc" "$libcxx" "$part"
}

root=$scripts/..
padding=$root/toolchain/src/variadic.rs
cached "libc-$(sum_of "$scripts/sysroot/libc.sh" "$root"/guest-sdk/libc/musl* "$padding")" build_libc
libc=$part
cached "llvm-runtimes-$(sum_of "$scripts/sysroot/llvm.sh" "$libc/sysroot/include" "$padding")" build_llvm_runtimes
libcxx=$part
cached "openmp-$(sum_of "$scripts/sysroot/openmp.sh" "$root/guest-sdk/libc/openmp.patch" "$libc/sysroot/include" "$padding")" build_openmp

rm -rf "$folder"
mkdir -p "$folder"
cp -R "$libc/sysroot/." "$libcxx/sysroot/." "$part/sysroot/." "$folder"
