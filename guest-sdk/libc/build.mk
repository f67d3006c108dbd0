# Builds the sysroot, and our own part of the C library, which goes into libmpi.a.

# It has no dependencies and a folder of its own, so that it need not wait for the long build.
PADDING_CLANG := target/toolchain/release/examples/padding-clang
SYSROOT_STAMP := target/sysroot.stamp
# Our headers come first, since some of them add to the sysroot's.
GUEST_CC = $(PADDING_CLANG) $(CLANG) --target=wasm64-wasip1 --sysroot=$(SYSROOT) -resource-dir=$(SYSROOT) \
  -U__wasi__ -D__linux__ -isystem guest-sdk/libc/include -O2 -matomics -Wall -Werror

LIBC_HEADERS := $(shell find guest-sdk/libc -name '*.h')
LIBC_OBJECTS := $(patsubst guest-sdk/%,target/%.o,$(wildcard guest-sdk/libc/syscalls/*.c guest-sdk/libc/gnu/*.c))
LIBC_STAGED_HEADERS := $(patsubst guest-sdk/libc/%,$(SHARE)/%,$(shell find guest-sdk/libc/include -type f))

STAGED += $(LIBC_STAGED_HEADERS)

$(PADDING_CLANG): $(wildcard toolchain/src/*.rs toolchain/examples/*.rs) | setup
	cargo build --release --locked --package rmpi-toolchain --example padding-clang --target-dir target/toolchain
	touch $@

$(SYSROOT_STAMP): $(wildcard scripts/sysroot.sh scripts/sysroot/* guest-sdk/libc/*.patch \
  toolchain/src/variadic.rs) $(shell find guest-sdk/libc/musl -type f) | $(PADDING_CLANG)
	scripts/sysroot.sh $(SYSROOT) $(PADDING_CLANG)
	touch $@

target/libc/%.c.o: guest-sdk/libc/%.c $(LIBC_HEADERS) $(SYSROOT_STAMP)
	@mkdir -p $(@D)
	$(GUEST_CC) -c $< -o $@

$(LIBC_STAGED_HEADERS): $(SHARE)/include/%: guest-sdk/libc/include/%
	mkdir -p $(@D)
	cp $< $@
