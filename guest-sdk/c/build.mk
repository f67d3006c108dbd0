# Builds mpi.h, shmem.h and libmpi.a. The library also has our part of the C library, and the runtimes
# in runtime/. The address sanitizer's runtime is asan.o.

RUST_WASM64 := target/rust-wasm64
LIBMPI_FLAGS = ['--sysroot=$$PWD/$(RUST_WASM64)']
LIBMPI_CARGO = --release --locked --package rmpi-c --target wasm64-unknown-unknown \
  --config "target.wasm64-unknown-unknown.rustflags=$(LIBMPI_FLAGS)"
# The lints use the same profile, or Cargo would build wit-bindgen again for them.
LIBMPI_PROFILE := CARGO_PROFILE_RELEASE_LTO=fat
LIBMPI_WORK := target/libmpi
LIBMPI_WASM32 := --release --locked --package rmpi-c --target wasm32-unknown-unknown
WASM32_WORK := $(LIBMPI_WORK)/wasm32
WASM32_SHARE := $(SHARE)/rust/libmpi
LIBMPI_SOURCES := Cargo.toml Cargo.lock $(wildcard wit/*.wit) $(shell find guest-sdk/c guest-sdk/sys -type f)

GENERATED_HEADERS := $(addprefix $(SHARE)/include/,mpi.h shmem.h pshmem.h)
PLAIN_HEADERS := $(patsubst guest-sdk/c/%,$(SHARE)/%,$(shell find guest-sdk/c/include -type f))

RUNTIME_CC = $(GUEST_CC) -isystem guest-sdk/c/include
RUNTIME_EXCEPTIONS := -fwasm-exceptions -mllvm -wasm-use-legacy-eh=false
RUNTIME_HEADERS := $(shell find guest-sdk/c/include guest-sdk/c/runtime -name '*.h') $(LIBC_HEADERS) $(SYSROOT_STAMP)
RUNTIME_OBJECTS := $(patsubst guest-sdk/c/%,$(LIBMPI_WORK)/%.o,$(wildcard guest-sdk/c/runtime/*.c*))
# A program links all of the address sanitizer or none, and of the other only what it calls.
UBSAN_OBJECT := $(LIBMPI_WORK)/sanitizer/undefined.c.o
ASAN_OBJECTS := $(filter-out $(UBSAN_OBJECT),$(patsubst guest-sdk/c/%,$(LIBMPI_WORK)/%.o,$(wildcard guest-sdk/c/sanitizer/*.c)))
RUNTIME_OBJECTS += $(UBSAN_OBJECT)

PKG_CONFIG_FILES := $(patsubst guest-sdk/c/%,$(SHARE)/lib/%,$(wildcard guest-sdk/c/pkgconfig/*.pc))

STAGED += $(WASM32_SHARE)/libmpi.a
STAGED += $(PKG_CONFIG_FILES) $(SHARE)/lib/ld $(SHARE)/lib/asan.o $(SHARE)/lib/libmpi.a $(GENERATED_HEADERS) $(PLAIN_HEADERS)
LINTS += lint-libmpi

# Cargo's messages say where the build script left the header and the forwarders. Rust's builtins
# are dropped, or they would stand in for libc's memcpy and libm in the user's program, and so
# is the debug information of Rust's core, which would add 750 KB to every program.
# Link-time optimisation inlines the imports' generated wrappers, each of which costs as much as a
# host call.
$(LIBMPI_WORK)/libmpi.a: $(LIBMPI_SOURCES) $(RUNTIME_OBJECTS) $(LIBC_OBJECTS) | rust-wasm64
	mkdir -p $(@D)
	$(LIBMPI_PROFILE) cargo build $(LIBMPI_CARGO) --message-format=json-render-diagnostics > $(@D)/messages.json
	out=$$(sed -n 's/.*#rmpi-c@.*"out_dir":"\([^"]*\)".*/\1/p' $(@D)/messages.json) && \
	  cp "$$out"/*.h "$$out"/*.c $(@D)
	$(GUEST_CC) -c $(@D)/forwarders.c -o $(@D)/forwarders.o
	$(GUEST_CC) -std=c99 -O1 -c $(@D)/shmem.c -o $(@D)/shmem.o
	cp target/wasm64-unknown-unknown/release/librmpi_c.a $(@D)/rust.a
	$(AR_WASM) d $(@D)/rust.a $$($(AR_WASM) t $(@D)/rust.a | grep -v ^rmpi_)
	$(GUEST_CC) -nostdlib --no-wasm-opt -Wl,--relocatable,--strip-debug,--whole-archive $(@D)/rust.a -o $(@D)/rust.o
	rm -f $@
	$(AR_WASM) rcs $@ $(@D)/rust.o $(@D)/forwarders.o $(@D)/shmem.o $(RUNTIME_OBJECTS) $(LIBC_OBJECTS)

# The same library for Rust programs that use a binding of C's interface. Link-time optimisation
# hides its allocator and panic handler, which would clash with the program's.
$(WASM32_SHARE)/libmpi.a: $(LIBMPI_SOURCES) | setup
	mkdir -p $(@D) $(WASM32_WORK)
	$(LIBMPI_PROFILE) cargo build $(LIBMPI_WASM32) --message-format=json-render-diagnostics > $(WASM32_WORK)/messages.json
	out=$$(sed -n 's/.*#rmpi-c@.*"out_dir":"\([^"]*\)".*/\1/p' $(WASM32_WORK)/messages.json) && \
	  cp "$$out"/mpi.h $(@D) && cp "$$out"/forwarders.c $(WASM32_WORK)
	cp guest-sdk/c/wasm32/mpicc $(@D)
	$(CLANG) --target=wasm32-wasip1 -ffreestanding -nostdlibinc -O2 -I$(@D) -c $(WASM32_WORK)/forwarders.c -o $(WASM32_WORK)/forwarders.o
	cp target/wasm32-unknown-unknown/release/librmpi_c.a $(WASM32_WORK)/libmpi.a
	$(AR_WASM) d $(WASM32_WORK)/libmpi.a $$($(AR_WASM) t $(WASM32_WORK)/libmpi.a | grep -v ^rmpi_)
	$(AR_WASM) rs $(WASM32_WORK)/libmpi.a $(WASM32_WORK)/forwarders.o
	cp $(WASM32_WORK)/libmpi.a $@

$(LIBMPI_WORK)/runtime/%.c.o: guest-sdk/c/runtime/%.c $(RUNTIME_HEADERS)
	@mkdir -p $(@D)
	$(RUNTIME_CC) -c $< -o $@

# The compiler must not take its `malloc` or `strlen` for the C library's.
$(LIBMPI_WORK)/sanitizer/%.c.o: guest-sdk/c/sanitizer/%.c $(wildcard guest-sdk/c/sanitizer/*.h) $(RUNTIME_HEADERS)
	@mkdir -p $(@D)
	$(RUNTIME_CC) -fno-builtin -c $< -o $@

$(SHARE)/lib/asan.o: $(ASAN_OBJECTS)
	mkdir -p $(@D)
	$(GUEST_CC) -nostdlib --no-wasm-opt -Wl,--relocatable $^ -o $@

$(LIBMPI_WORK)/runtime/%.cpp.o: guest-sdk/c/runtime/%.cpp $(RUNTIME_HEADERS)
	@mkdir -p $(@D)
	$(RUNTIME_CC) -std=c++20 $(RUNTIME_EXCEPTIONS) -c $< -o $@

# C programs link this too, which need no C++ library.
$(LIBMPI_WORK)/runtime/openmp.cpp.o: RUNTIME_EXCEPTIONS := -fno-exceptions

$(SHARE)/lib/libmpi.a $(GENERATED_HEADERS): $(LIBMPI_WORK)/libmpi.a
	mkdir -p $(@D)
	cp $(LIBMPI_WORK)/$(@F) $@

$(PLAIN_HEADERS): $(SHARE)/include/%: guest-sdk/c/include/%
	mkdir -p $(@D)
	cp $< $@

$(PKG_CONFIG_FILES): $(SHARE)/lib/%: guest-sdk/c/% Cargo.toml
	mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

$(SHARE)/lib/ld: guest-sdk/c/ld
	mkdir -p $(@D)
	cp $< $@

.PHONY: rust-wasm64 lint-libmpi
rust-wasm64: | setup
	@scripts/rust-wasm64.sh $(RUST_WASM64)

lint-libmpi: | rust-wasm64
	@scripts/rust-linters.sh
	$(LIBMPI_PROFILE) cargo clippy $(LIBMPI_CARGO) --package rmpi-sys -- -D warnings
	$(LIBMPI_PROFILE) cargo doc $(LIBMPI_CARGO) --no-deps --document-private-items \
	  --config "build.rustdocflags=$(LIBMPI_FLAGS)" --config "build.rustdocflags=['-Dwarnings']"
