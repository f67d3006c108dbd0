#!/usr/bin/env bash
# Usage: peers.sh FOLDER
# Installs the MPI that the benchmarks compare with in FOLDER/openmpi, unless it is there.
source "$(dirname "$0")/common.sh"

package=openmpi=5.0.11
mkdir -p "$1"
prefix=$(cd "$1" && pwd)/openmpi

[ -x "$prefix/bin/mpiexec" ] && exit
has micromamba ||
    give_up "the benchmarks need Open MPI 5: install micromamba, or make $prefix a link to an installation's prefix"
say "installing conda-forge's $package in $prefix"
micromamba create -q -y -p "$prefix" -c conda-forge $package >&2
