#!/usr/bin/env bash
# Usage: wheel.sh PREFIX VERSION FOLDER
# Packs an installed PREFIX as a wheel in FOLDER. It holds no Python, only what pip copies below its own prefix.
source "$(dirname "$0")/../scripts/common.sh"

[ "$(uname -s)" = Linux ] || { say "a wheel is made only on Linux" && exit; }
# The command may use whatever the C library that it was linked with has.
glibc=$(getconf GNU_LIBC_VERSION)
tag=py3-none-manylinux_$(tr . _ <<<"${glibc#* }")_$(uname -m)

make_work_folder
data=$work/rmpi_wasm-$2.data info=$work/rmpi_wasm-$2.dist-info
mkdir -p "$data/scripts" "$data/data" "$info/licenses"
cp "$1/bin/rmpi-wasm" "$data/scripts"
cp -R "$1/share" "$data/data"

# Usage: wrapper FILE FOLDER_OF_THE_COMMAND
# A wheel holds no symbolic links, so a script tells the command the name that it was called by.
wrapper() {
    rm -f "$1"
    cat >"$1" <<END
#!/bin/sh
own=\$(command -p readlink -f "\$0") || exit
exec "\${own%/*}/$2/rmpi-wasm" --as ${1##*/} "\$@"
END
    chmod +x "$1"
}

for link in "$data"/data/share/rmpi-wasm/bin/*; do
    wrapper "$link" ../../../bin
    wrapper "$data/scripts/${link##*/}" .
done

cp "$scripts"/../LICENSE-{APACHE,MIT} "$info/licenses"
cat >"$info/METADATA" <<END
Metadata-Version: 2.4
Name: rmpi-wasm
Version: $2
Summary: MPI for programs compiled to WebAssembly: rmpi-wasm, mpicc, mpiexec and their like
License: MIT OR Apache-2.0. The third-party parts in share/rmpi-wasm come with their own licences.
License-File: LICENSE-APACHE
License-File: LICENSE-MIT
END
cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: rmpi-wasm
Root-Is-Purelib: false
Tag: $tag
END
"$scripts/peers.sh" target/peers wheel
target/peers/wheel/bin/wheel pack --dest-dir "$3" "$work"
