#!/usr/bin/env bash
# Usage: peers.sh FOLDER
# Installs what only the benchmarks need: the MPI that they compare with goes in FOLDER/openmpi.
source "$(dirname "$0")/common.sh"

package=openmpi=5.0.11
mkdir -p "$1"
prefix=$(cd "$1" && pwd)/openmpi

type -P time >/dev/null || apt_install time || give_up "the benchmarks measure memory with GNU time: install the package time"

[ -x "$prefix/bin/mpiexec" ] && exit
has micromamba ||
    give_up "the benchmarks need Open MPI 5: install micromamba, or make $prefix a link to an installation's prefix"
say "installing conda-forge's $package in $prefix"
micromamba create -q -y -p "$prefix" -c conda-forge $package >&2
