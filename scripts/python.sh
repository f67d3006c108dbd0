#!/usr/bin/env bash
# Usage: python.sh FOLDER COMMAND
# Compiles CPython, NumPy and mpi4py for guests from pinned sources, with COMMAND's `cc`. FOLDER gets a link
# to each, and one to the tools that built them. guest-sdk/python/build.mk makes the interpreter of them.
source "$(dirname "$0")/common.sh"

mkdir -p "$1"
folder=$(cd "$1" && pwd)
export RMPI_WASM=$(cd "$(dirname "$2")" && pwd)/$(basename "$2")
export LLVM_LINK=$("$scripts/llvm.sh" find llvm-link) LLVM_PROFDATA=$("$scripts/llvm.sh" find llvm-profdata)
export AR=$("$scripts/llvm.sh" find llvm-ar) JOBS=$(getconf _NPROCESSORS_ONLN)
root=$scripts/..

# Usage: source_of NAME URL SHA256
source_of() { (cached "$1" unpack "$2" "$3" && echo "$part"); }

# Usage: build NAME ARGUMENT...
# Fills $part by the script of that name, in a folder whose path has no spaces.
build() {
    say "building $1 for guests in $part"
    make_work_folder
    mkdir -p "$part/lib" "$part/python" "$part/licences" "$work/bin"
    for compiler in cc c++; do
        printf '#!/bin/sh\nexec "$RMPI_WASM" %s -g0 "$@"\n' $compiler >"$work/bin/guest-$compiler"
        chmod +x "$work/bin/guest-$compiler"
    done
    cd "$work"
    PATH=$work/bin:$tools/bin:$PATH bash -euo pipefail "$scripts/python/$1.sh" "$part" "${@:2}" >"$part.log" 2>&1 ||
        give_up "that has failed: $(tail -n 30 "$part.log")"
}

cpython_source() {
    source_of cpython-3.13.5 "$debian/p/python3.13/python3.13_3.13.5.orig.tar.xz" \
        93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640
}

build_cpython() {
    local python zlib bzip2
    python=$(cpython_source)
    zlib=$(source_of zlib-1.3.1 "$debian/z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz" \
        60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)
    bzip2=$(source_of bzip2-1.0.8 "$debian/b/bzip2/bzip2_1.0.8.orig.tar.gz" \
        ab5a03176ee106d3f0fa90e381da478ddae405918153cca248e682cd0c4a2269)
    build cpython "$python" "$zlib" "$bzip2"
}

build_core() {
    local python llvm
    python=$(cpython_source)
    llvm=$(fetch_llvm && echo "$part")
    build core "$python" "$folder/cpython" "$llvm" "$root/guest-sdk/python"
}

build_numpy() {
    local numpy
    numpy=$(source_of numpy-2.5.5 "$pypi/4e/3a/8770c288c47f0b5c2a786d3c20e79f66fd245f2d42cd232d7cd5e00e83e5/numpy-2.5.5.tar.gz" \
        5cddc243c75114ba845f01b1f87aca1572dbf7b6c2d88636ed3e1d2bccd7f1bf)
    build numpy "$numpy" "$folder/cpython" "$root/guest-sdk/python/numpy.patch"
}

build_mpi4py() {
    local mpi4py
    mpi4py=$(source_of mpi4py-4.1.2 "$pypi/75/83/231445bbcf7ef10864746c244ff2d82000011449b79275642c5d4ed8c8f4/mpi4py-4.1.2.tar.gz" \
        56860286dc45f20e8821e93cb06669e30462348bf866f685553fa4b712d58d02)
    build mpi4py "$mpi4py" "$folder/cpython" "$root/guest-sdk/python/mpi4py.patch"
}

# Usage: provide NAME FILE...
# Builds a part unless its script, the compiler, the C library's headers and these files are as before.
provide() {
    local sum
    sum=$(sum_of "$scripts/python/$1.sh" "$root/guest-sdk/libc/include" "$root/guest-sdk/libc/musl.patch" "$root/toolchain/src/variadic.rs" "${@:2}")
    cached "guest-$1-$sum" "build_$1"
    ln -sfn "$part" "$folder/$1"
}

has micromamba || give_up "building Python needs micromamba, to install a native Python 3.13, Cython and Ninja"
cached "python-tools-3.13.16-3.3.0-$(uname -m)" conda_install python=3.13.16 cython=3.3.0 ninja
tools=$part
ln -sfn "$tools" "$folder/tools"

provide cpython
provide core "$scripts/python/cpython.sh" "$root"/guest-sdk/python/tools/{train.py,profile_offsets.c}
provide numpy "$scripts/python/cpython.sh" "$root/guest-sdk/python/numpy.patch"
provide mpi4py "$scripts/python/cpython.sh" "$root/guest-sdk/python/mpi4py.patch" "$(dirname "$RMPI_WASM")/../share/rmpi-wasm/include/mpi.h"
