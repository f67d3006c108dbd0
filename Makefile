# make         builds target/release/rmpi-wasm and the files that it needs
# make demo    runs an example on 8 ranks
# make python  adds the interpreter that runs Python scripts
# make fortran adds the Fortran compiler's libraries, and installs flang
# make install copies it all to PREFIX, by default ~/.local
# make dist    packs the same and a clang into an archive and a wheel in target/dist
# make test    runs the lints and every test
# make check   runs the quick ones, for use between commits
# make lint    runs the lints alone
# make bench   compares our speed with Open MPI's, MPICH's, the machine's limits and a bare WebSocket forwarder's
# make bench-playground   times the playground's Run and its timeline
#
# Each installs what is missing first, and keeps third-party parts in ~/.cache/rmpi-wasm-build.
# Paths stay relative, so the checkout's may hold spaces.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
# Cargo, and each `make` that a recipe starts, chooses its own number of jobs.
unexport MAKEFLAGS MFLAGS
# `make -n` would run a line that names MAKE itself, and without those flags run it in earnest.
SUBMAKE := $(MAKE)
.PHONY: all setup command demo test test-tools test-in-node test-builds test-programs test-others check lint lint-native mpich iproute2 schedulers debuggers build-tools bench clean

RMPI_WASM := target/release/rmpi-wasm
# The command finds this folder at ../share/rmpi-wasm from its own.
SHARE := target/share/rmpi-wasm
SYSROOT := $(SHARE)/sysroot
PEERS := target/peers
INTERLEAVINGS := --release --locked -p rmpi-engine -p rmpi-executor --features interleavings

# Looked up when a recipe runs, since `setup` may have just installed them.
CLANG = $(shell scripts/llvm.sh find clang)
AR_WASM = $(shell scripts/llvm.sh find llvm-ar)

# The guests' rules add their own targets to these.
STAGED :=
LINTS :=
-include guest-sdk/libc/build.mk
-include guest-sdk/c/build.mk
-include guest-sdk/rust/build.mk
-include guest-sdk/python/build.mk
-include guest-sdk/fortran/build.mk
-include web/build.mk
-include web/playground/build.mk
-include package/build.mk

all: command $(STAGED)
	@scripts/crates.sh save all

setup:
	@scripts/setup.sh

# Every native cargo command below takes the same profile and packages, so wasmtime builds once.
command: | setup
	cargo build --release --locked

demo: all
	$(RMPI_WASM) cc -o target/pi.wasm examples/c/pi.c
	$(RMPI_WASM) run -n 8 target/pi.wasm

lint: lint-native $(LINTS)
	cargo clippy $(INTERLEAVINGS) --tests -- -D warnings

lint-native: | setup
	@scripts/rust-linters.sh
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings

# What keeps one core idle runs beside something else: downloads beside the long build, the tests in
# Node, which go one at a time, beside the lints and the builds of the other tests, and the list of
# programs beside the tests that wait for time-outs.
test:
	$(SUBMAKE) -j2 command test-tools
	$(SUBMAKE) -j2 python fortran
	$(SUBMAKE) -j2 test-in-node test-builds
	$(SUBMAKE) -j2 --keep-going test-programs test-others
	@scripts/crates.sh save test

# One after another, since the system's package manager takes one call at a time.
test-tools: | setup
	$(SUBMAKE) -o setup browsers cmake build-tools mpich iproute2 schedulers debuggers web-tools $(WEB_PACKAGES) $(SYSROOT_STAMP) rust-wasm64

test-in-node:
	$(SUBMAKE) -o setup -o all test-web test-playground

# The last line compiles the metered Python into the tests' cache. Several tests would otherwise do that
# at once, on busy cores and within their time limits.
test-builds:
	nice cargo test $(INTERLEAVINGS) --lib --no-run
	nice $(SUBMAKE) -o setup -o all -o python -o fortran lint rust-guests dist
	nice cargo test --release --locked --no-run
	RMPI_WASM_CACHE=target/tmp/cache nice $(RMPI_WASM) run --simulate ethernet tests/programs/numpy_products.py

test-programs:
	nice -n 5 cargo test --release --locked --test programs
	nice -n 5 cargo test $(INTERLEAVINGS) --lib

# Each job of the list has its `-n` in its name.
test-others:
	cargo test --release --locked --no-fail-fast -- --skip ' -n '

# The engine's own tests, and the list of programs natively, under --check, on two nodes and in a tab.
check: python fortran lint-native browsers rust-guests
	cargo test $(INTERLEAVINGS) --lib -- --skip interleavings
	cargo test --release --locked --test programs -- natively pass_the_checks two_nodes in_chromium

# The cluster's MPI that `--fabric mpi` is tested and measured with.
mpich:
	@scripts/peers.sh $(PEERS) mpich

# For the network namespaces in which tests run nodes.
iproute2:
	@scripts/peers.sh $(PEERS) iproute2

# The Slurm and the Kubernetes that the service is tested on.
schedulers:
	@scripts/peers.sh $(PEERS) slurm kubernetes

# Autotools, Meson and pkg-config, with which tests build programs.
build-tools:
	@scripts/peers.sh $(PEERS) build-tools

# Gdb and lldb, under which tests run ranks.
debuggers:
	@scripts/peers.sh $(PEERS) debuggers

# CASES picks some of the cases by a part of their name: make bench CASES="ping @8"
bench: python fortran mpich iproute2
	@scripts/peers.sh $(PEERS) openmpi mpi4py gfortran simgrid slurm time
	cargo build --release --locked --example bare_forwarder
	$(if $(filter-out service slurm simulation,$(or $(CASES),all)),node bench/run.mjs $(filter-out service slurm simulation,$(CASES)))
	$(if $(filter simulation,$(or $(CASES),simulation)),node bench/simulation.mjs)
	$(if $(filter service slurm,$(or $(CASES),service)),node bench/service.mjs $(or $(CASES),service slurm))

clean:
	cargo clean
