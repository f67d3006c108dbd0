#!/usr/bin/env bash
# Usage: llvm.sh LLVM_SOURCE LIBC OUT     (from sysroot.sh, which sets the tools)
# Builds the compiler's builtins, libc++ and libc++abi for wasm64 into OUT/sysroot.
source "$(dirname "$0")/../common.sh"

out=$3/sysroot
headers=$out/include/c++/v1
mkdir -p "$headers" "$out"/lib/wasm64-{unknown-,}wasip1 "$out/licences"
make_work_folder
cd "$work"
# Through links, the commands below hold no path that may have spaces.
ln -s "$1" llvm
ln -s "$2/sysroot" libc
ln -s "$headers" headers
ln -s "$PADDING_CLANG" padding-clang
mkdir builtins c++ c++abi

cp -R llvm/libcxx/include/. llvm/libcxxabi/include/*.h "$headers"
cp llvm/libcxx/vendor/llvm/default_assertion_handler.in "$headers/__assertion_handler"
cp llvm/libcxx/LICENSE.TXT "$out/licences/llvm.txt"
# What CMake would fill in. The two defaults are "no hardening" and "as the hardening mode says".
has='THREADS|MONOTONIC_CLOCK|TERMINAL|MUSL_LIBC|THREAD_API_PTHREAD|FILESYSTEM|RANDOM_DEVICE|LOCALIZATION|UNICODE|WIDE_CHARACTERS'
sed -E -e "s/^#cmakedefine01 (_LIBCPP_HAS_($has))\$/#define \1 1/; s/^#cmakedefine01 ([A-Z0-9_]+).*/#define \1 0/" \
    -e 's/^#cmakedefine ([A-Z_]+(ABI_VERSION|_DEFAULT)) .*/#define \1 2/; s/^#cmakedefine ([A-Z_]+ABI_NAMESPACE) .*/#define \1 __2/' \
    -e 's/^#cmakedefine ([A-Z_]+BACKEND_SERIAL)/#define \1/; /^#cmakedefine|^@/d' \
    "$headers/__config_site.in" >"$headers/__config_site"

target="--target=wasm64-wasip1 -nostdinc -O2 -matomics -DNDEBUG -w -c -U__wasi__ -fwasm-exceptions -mllvm=-wasm-use-legacy-eh=false"
c="$CLANG $target -D__RMPI_PADDED_VARARGS__ -isystem libc/include"
cxx="./padding-clang $CLANG $target -D__unix__ -D__linux__ -I. -std=c++26 -fvisibility=hidden -isystem headers -isystem libc/include"
cxx+=" -D_LIBCPP_BUILDING_LIBRARY -Illvm/libcxx/src -Illvm/libc -Illvm/libunwind/include"
# libc++ takes `futex` and nothing else from the kernel's headers.
mkdir linux && printf '#define FUTEX_WAIT_PRIVATE 128\n#define FUTEX_WAKE_PRIVATE 129\n' >linux/futex.h
# The comparisons of `long double` would return a `long`, where the compiler expects an `int`.
sed 's/typedef long CMP_RESULT/typedef int CMP_RESULT/' llvm/compiler-rt/lib/builtins/fp_compare_impl.inc >fp_compare_impl.inc
cp llvm/compiler-rt/lib/builtins/comparetf2.c .
# It also passes the size of an atomic object as a `size_t`.
sed 's/(int size,/(size_t size,/' llvm/compiler-rt/lib/builtins/atomic.c >atomic.c

{
    for file in llvm/libcxx/src/{,filesystem/,ryu/}*.cpp; do
        case ${file##*/} in new.cpp | int128_builtins.cpp) continue ;; esac
        echo "$cxx -DLIBCXX_BUILDING_LIBCXXABI -DLIBC_NAMESPACE=__llvm_libc_common_utils $file -o c++/${file##*/}.o"
    done
    for file in llvm/libcxxabi/src/*.cpp; do
        [ "${file##*/}" = cxa_noexception.cpp ] || echo "$cxx -D_LIBCXXABI_BUILDING_LIBRARY $file -o c++abi/${file##*/}.o"
    done
    echo "$c -Illvm/libunwind/include -D_LIBUNWIND_HIDE_SYMBOLS llvm/libunwind/src/Unwind-wasm.c -o c++abi/unwind.o"
    # WebAssembly has instructions for the others: these are for 128-bit, 16-bit and complex numbers.
    for file in comparetf2.c atomic.c llvm/compiler-rt/lib/builtins/{*ti*,*tf*,*hf*,{div,mul}?c3,powi*,mulo*,int_util,fp_mode}.c \
        llvm/compiler-rt/lib/builtins/wasm/*.S; do
        case ${file#llvm/compiler-rt/lib/builtins} in *xf* | *xc3* | *bf* | /comparetf2.c) continue ;; esac
        echo "$c -ffreestanding -Illvm/compiler-rt/lib/builtins $file -o builtins/${file##*/}.o"
    done
} | awk '!seen[$0]++' | tr '\n' '\0' | xargs -0 -n 1 -P "$JOBS" sh -c

"$AR" rcs "$out/lib/wasm64-wasip1/libc++.a" c++/*.o
"$AR" rcs "$out/lib/wasm64-wasip1/libc++abi.a" c++abi/*.o
"$AR" rcs "$out/lib/wasm64-unknown-wasip1/libclang_rt.builtins.a" builtins/*.o
