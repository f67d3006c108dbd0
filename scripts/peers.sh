#!/usr/bin/env bash
# Usage: peers.sh FOLDER NAME...
# Installs what only tests and benchmarks need: `mpich` or `openmpi` at FOLDER/NAME, GNU `time` or `cmake`.
source "$(dirname "$0")/common.sh"

mkdir -p "$1"
folder=$(cd "$1" && pwd)

install_mpi() {
    local prefix=$folder/$1 package=$1=$2
    [ -x "$prefix/bin/mpiexec" ] && return
    has micromamba ||
        give_up "$1 $2 is needed: install micromamba, or make $prefix a link to an installation's prefix"
    cached "$1-$2-$(uname -m)" conda_install "$package"
    rm -rf "$prefix"
    ln -s "$part" "$prefix"
}

for name in "${@:2}"; do
    case $name in
    mpich) install_mpi mpich 5.0.2 ;;
    openmpi) install_mpi openmpi 5.0.11 ;;
    cmake) has cmake || apt_install cmake || give_up "the tests need CMake: install the package cmake" ;;
    time) type -P time >/dev/null || apt_install time || give_up "the benchmarks measure memory with GNU time: install the package time" ;;
    *) give_up "there is no peer named $name" ;;
    esac
done
