#!/usr/bin/env bash
# Usage: clang.sh SYSTEM FOLDER
# Fills FOLDER with a clang and a linker for SYSTEM, such as x86_64-linux, and their licences.
# They find their libraries from their own place. Of the system's they need only the C and C++ ones.
source "$(dirname "$0")/../scripts/common.sh"

list=$scripts/../package/clang-$1.txt
channel=${CONDA_FORGE:-https://conda.anaconda.org/conda-forge}

gather() {
    has micromamba || give_up "micromamba is needed to unpack the archive's clang"
    make_work_folder
    local path sum name
    while read -r path sum; do
        name=$(basename "$path" .conda)
        download "$channel/$path" "$sum"
        mv "$work/archive" "$work/$name.conda"
        micromamba package extract "$work/$name.conda" "$work/$name" >/dev/null
        mkdir -p "$part/licences"
        cp -R "$work/$name/info/licenses" "$part/licences/$name"
    done < <(grep -v '^#' "$list")

    # A wheel holds no symbolic links, so each file gets the one name under which it is looked for.
    mkdir "$part/bin" "$part/lib"
    cp "$work"/clang-*/bin/clang-22 "$part/bin/clang"
    cp "$work"/lld-*/bin/wasm-ld "$part/bin"
    cp -L "$work"/*/lib/lib{clang-cpp.so.22.1,LLVM.so.22.1,xml2.so.16,iconv.so.2,z.so.1,zstd.so.1} "$part/lib"
}

if [ ! -e "$list" ]; then
    say "no clang is pinned for $1, so this archive will need clang and lld on PATH"
    exit
fi
cached "clang-$(cat "$list" "$0" | cksum | cut -d ' ' -f 1)" gather
mkdir "$2"
cp -R "$part"/{bin,lib,licences} "$2"
