#!/usr/bin/env bash
# Usage: libc.sh MUSL_SOURCE WASI_LIBC_SOURCE OUT     (from sysroot.sh, which sets the tools)
# Builds musl for wasm64 into OUT/sysroot.
source "$(dirname "$0")/../common.sh"

ours=$scripts/../guest-sdk/libc
out=$3/sysroot
make_work_folder
cp -R "$1/." "$work"
cp "$2/dlmalloc/src/malloc.c" "$work/src/internal/dlmalloc.h"
cd "$work"
patch --quiet -p1 <"$ours/musl.patch"

# These are replaced by our files in guest-sdk/libc, or need what WebAssembly lacks.
rm -r src/malloc/{mallocng,oldmalloc,{calloc,free,libc_calloc,lite_malloc,memalign,realloc,replaced}.c} \
    src/setjmp/*.c src/signal/{siglongjmp,sigsetjmp,sigsetjmp_tail}.c src/env/__libc_start_main.c \
    src/math/{sqrt,fabs,ceil,floor,trunc,rint,nearbyint}{,f}.c src/string/mem{cpy,move,set}.c \
    src/stdlib/qsort_nr.c src/prng/{rand,rand_r,random}.c src/thread/{__unmapself,__syscall_cp}.c
cp -R "$ours/musl/." .
# Structures and numbers are x86-64's. `long double` is the 128-bit one of AArch64, and so is the
# list of system calls, which has none of the older ones that the `*at` calls replace.
mkdir arch/wasm64/bits
cp arch/x86_64/bits/{alltypes.h.in,{fenv,limits,mman,posix,sem,setjmp,signal,stat,stdint}.h} \
    arch/aarch64/bits/{float.h,syscall.h.in} arch/wasm64/bits
cp arch/x86_64/kstat.h arch/wasm64
# It is for the dynamic linker, which a rank lacks.
touch arch/wasm64/reloc.h
# A rank has its own users and hosts, whether or not the machine's /etc is granted.
sed -i.old 's#"/etc/#"/dev/.etc/#' src/passwd/*.c src/network/*.c

make --silent ARCH=wasm64 install-headers obj/src/internal/version.h DESTDIR=staged prefix=
flags=(--target=wasm64-wasip1 -std=c99 -ffreestanding -nostdinc -D_XOPEN_SOURCE=700 -O2 -matomics -w -Werror=implicit-function-declaration
    -fwasm-exceptions -mllvm=-wasm-use-legacy-eh=false -Iarch/wasm64 -Iarch/generic -Iobj/src/internal -Isrc/include
    -Isrc/internal -Iobj/include -Iinclude -c)

# Starting clang takes longer than most of these files do. Its compiler proper takes many at a time,
# and puts each object beside its source, so this asks the driver for that command.
compiler=$("$CLANG" -### "${flags[@]}" -D__RMPI_PADDED_VARARGS__ crt/crt1.c 2>&1 | sed -n 's/ "-o" .*//p')
ls crt/crt1.c src/*/*.c | xargs -n 40 -P "$JOBS" sh -c "$compiler \"\$@\"" sh
# Padding takes three runs of clang for a file, so only those that call a variadic function get it.
grep -rhoE '[a-z_0-9]+ *\([^()]*\.\.\.\)' include src/include src/internal | sed -E 's/ *\(.*//; s/^/U /' | sort -u >variadic
"$NM" --quiet --print-file-name --undefined-only src/*/*.o | grep -wFf variadic | sed 's/\.o:.*//' | sort -u |
    xargs -I {} -P "$JOBS" "$PADDING_CLANG" "$CLANG" "${flags[@]}" {}.c -o {}.o
"$AR" qcs libc.a src/*/*.o

libraries=$out/lib/wasm64-wasip1
mkdir -p "$libraries" "$out/licences"
cp -R staged/include "$out"
# glibc has such old names as <sys/errno.h> without a warning.
for header in $(grep -rl '^#warning redirecting' staged/include); do grep -v '^#warning' $header >"$out/${header#staged/}"; done
cp libc.a crt/crt1.o "$libraries"
for empty in m rt pthread crypt util xnet resolv dl; do "$AR" rc "$libraries/lib$empty.a"; done
cp COPYRIGHT "$out/licences/musl.txt"
sed '/^$/q' src/internal/dlmalloc.h >"$out/licences/dlmalloc.txt"
# The headers that belong to the compiler.
cp "$("$CLANG" -print-resource-dir)"/include/{stdatomic,stdckdint,unwind,wasm_simd128}.h "$out/include"
