#!/usr/bin/env bash
# Usage: openmp.sh LLVM_SOURCE LIBC LIBCXX OUT     (from sysroot.sh, which sets the tools)
# Builds LLVM's OpenMP runtime for wasm64 into OUT/sysroot.
source "$(dirname "$0")/../common.sh"

has python3 || apt_install python3 || give_up "python3 is missing: install the package python3"
out=$4/sysroot
mkdir -p "$out/include" "$out/lib/wasm64-wasip1"
make_work_folder
cp -R "$1/openmp/runtime/." "$work"
cd "$work"
patch --quiet -p1 <"$scripts/../guest-sdk/libc/openmp.patch"
# Through links, the command below holds no path that may have spaces.
ln -s "$2/sysroot/include" libc
ln -s "$3/sysroot/include/c++/v1" libcxx
ln -s "$PADDING_CLANG" padding-clang

# What CMake would fill in and generate. Every optional part is left out.
filled_in() {
    sed -E -e 's/^#cmakedefine01 (LIBOMP_HAVE_(WEAK_ATTRIBUTE|POSIX_MEMALIGN))$/#define \1 1/; s/^#cmakedefine01 (.*)/#define \1 0/' \
        -e 's/@LIBOMP_VERSION_MAJOR@/5/; s/@LIBOMP_VERSION_(MINOR|BUILD)@/0/; s/@[A-Z_]+@//' "$1"
}
filled_in src/kmp_config.h.cmake >src/kmp_config.h
filled_in src/include/omp.h.var | tee src/omp.h >"$out/include/omp.h"
python3 tools/message-converter.py --enum=src/kmp_i18n_id.inc --default=src/kmp_i18n_default.inc src/i18n/en_US.txt

# C programs link it too, so it takes nothing but headers from the C++ library.
cxx="./padding-clang $CLANG --target=wasm64-wasip1 -nostdinc -isystem libcxx -isystem libc -Isrc -std=c++17 -O2 -matomics -w -c"
cxx+=" -fno-exceptions -fno-rtti -fno-strict-aliasing -D_GNU_SOURCE -DNDEBUG -DKMP_USE_FUTEX=1 -DFUTEX_WAKE=1"
ls src/kmp_{runtime,atomic,dispatch,settings,tasking,barrier,csupport,alloc,affinity,cancel,collapse,debug,environment,error}.cpp \
    src/kmp_{ftn_cdecl,ftn_extra,global,i18n,io,lock,sched,str,taskdeps,threadprivate,utility,version,wait_release}.cpp src/z_Linux_util.cpp |
    xargs -I {} -P "$JOBS" $cxx {} -o {}.o
"$AR" rcs "$out/lib/wasm64-wasip1/libomp.a" src/*.o
