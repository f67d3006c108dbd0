#!/usr/bin/env bash
# Usage: llvm.sh install      makes sure that clang, wasm-ld and llvm-ar are on PATH
#        llvm.sh install-flang
#        llvm.sh find TOOL    prints the name under which a new enough TOOL is on PATH
source "$(dirname "$0")/common.sh"

# The sysroot's objects come from this version, and older linkers cannot read them.
version=22

find_tool() {
    if has "$1-$version"; then
        echo "$1-$version"
    else
        local found
        found=$("$1" --version 2>/dev/null | grep -oE '[0-9]+\.[0-9]+' | head -n 1) &&
            [ "${found%%.*}" -ge $version ] && echo "$1"
    fi
}

complete() { { find_tool clang && find_tool wasm-ld && find_tool llvm-ar; } >/dev/null; }

case $1 in
find) find_tool "$2" || echo "$2-$version" ;;
install)
    complete || { apt_install clang-$version lld-$version llvm-$version && complete; } ||
        give_up "clang, wasm-ld and llvm-ar $version or later must be on PATH. Install
  on Debian or Ubuntu:  sudo apt-get install clang-$version lld-$version llvm-$version
  from conda-forge:     clang=$version lld=$version llvm-tools=$version
  with Homebrew:        llvm lld"
    ;;
install-flang)
    find_tool flang >/dev/null || apt_install flang-$version ||
        give_up "flang $version must be on PATH. Install flang-$version on Debian or Ubuntu, or flang=$version from conda-forge"
    ;;
esac
