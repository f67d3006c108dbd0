# The wrappers, the CMake file, and the installed package.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SYSTEM := $(shell uname -m)-$(shell uname -s | tr A-Z a-z)
DIST := rmpi-wasm-$(VERSION)-$(SYSTEM)
PREFIX ?= $(HOME)/.local

# The command knows these names.
WRAPPERS := mpicc mpicxx mpic++ mpifort mpif90 mpif77 mpiexec mpirun oshcc oshc++ oshrun

STAGED += $(SHARE)/bin $(SHARE)/toolchain.cmake

$(SHARE)/bin: package/build.mk
	rm -rf $@
	mkdir -p $@
	for name in $(WRAPPERS); do ln -s ../../../release/rmpi-wasm $@/$$name; done

$(SHARE)/toolchain.cmake: package/toolchain.cmake
	mkdir -p $(@D)
	cp $< $@

.PHONY: install dist cmake
install: all
	@package/install.sh "$(PREFIX)"

dist: python fortran
	rm -rf target/dist
	@package/install.sh target/dist/$(DIST)
	@package/clang.sh $(SYSTEM) target/dist/$(DIST)/share/rmpi-wasm/clang
	tar -C target/dist --owner=0 --group=0 -czf target/dist/$(DIST).tar.gz $(DIST)
	@package/wheel.sh target/dist/$(DIST) $(VERSION) target/dist
	rm -r target/dist/$(DIST)

cmake:
	@scripts/peers.sh $(PEERS) cmake
