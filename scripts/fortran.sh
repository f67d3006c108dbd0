#!/usr/bin/env bash
# Usage: fortran.sh FOLDER SYSROOT PADDING_CLANG
# Installs flang, and builds its runtime for guests from pinned sources. FOLDER gets `libflang_rt.a`, a link to
# LLVM's source, and one to the MPI standard's data. guest-sdk/fortran/build.mk does the rest.
source "$(dirname "$0")/common.sh"

mkdir -p "$1"
folder=$(cd "$1" && pwd) sysroot=$(cd "$2" && pwd) padding_clang=$(cd "$(dirname "$3")" && pwd)/$(basename "$3")
guest=$scripts/../guest-sdk

fetch_standard() {
    make_work_folder
    download "$pypi/a3/b0/44c37de9fa688c9c7c5dca90a6c64fcdeda03b322597c317544b20424555/pympistandard-0.2.0-py3-none-any.whl" \
        104fbaa99aadc82d8c65cbb59f9460485cd662f0ebd72aaa4eb2121d9ea04177
    python3 -m zipfile -e "$work/archive" "$part"
}

build_runtime() {
    say "building flang's runtime in $part"
    make_work_folder
    cd "$work"
    cp -R "$llvm/flang-rt" .
    patch --quiet -p1 <"$guest/fortran/flang-rt.patch"
    cp "$guest/fortran/runtime/gfortran.h" .
    echo '#define HAVE_STRERROR_R 1' >config.h
    # Through links, the command below holds no path that may have spaces.
    ln -s "$llvm/flang" flang && ln -s "$sysroot" sysroot && ln -s "$guest/libc/include" libc && ln -s "$padding_clang" padding-clang
    rm flang-rt/lib/runtime/random.cpp
    # The largest come first, so that the last ones do not leave a core idle.
    ls -S flang-rt/lib/runtime/*.{c,cpp} flang/lib/Decimal/*.cpp |
        xargs -n 1 -P "$(getconf _NPROCESSORS_ONLN)" ./padding-clang "$("$scripts/llvm.sh" find clang)" \
            --target=wasm64-wasip1 --sysroot=sysroot -resource-dir=sysroot -U__wasi__ -D__linux__ -D__unix__ -isystem libc \
            -O2 -matomics -msimd128 -mllvm=-disable-lsr -fno-exceptions -fno-rtti -w -DNDEBUG -DFLANG_LITTLE_ENDIAN=1 \
            -I. -Iflang/include -Iflang-rt/include -c
    mkdir "$part"
    "$("$scripts/llvm.sh" find llvm-ar)" rcs "$part/libflang_rt.a" ./*.o
}

"$scripts/llvm.sh" install-flang
fetch_llvm
llvm=$part
ln -sfn "$llvm" "$folder/llvm"
cached pympistandard-0.2.0 fetch_standard
ln -sfn "$part" "$folder/standard"
cached "flang-rt-$(sum_of "$scripts/fortran.sh" "$guest"/fortran/{flang-rt.patch,runtime/gfortran.h} "$guest/libc/include" "$guest/libc/musl.patch" \
    "$scripts/../toolchain/src/variadic.rs")" build_runtime
cp "$part/libflang_rt.a" "$folder"
