# The Rust SDK. Cargo builds it into each program, so its source is staged, as a workspace of its own.

RUST_GUESTS := --release --locked --target wasm32-wasip1 -p libffi -p rmpi -p rmpi-examples -p rmpi-programs --lib --examples

RUST_SDK_SOURCES := $(shell find guest-sdk/libffi guest-sdk/rust guest-sdk/sys -name '*.rs' -o -name Cargo.toml) $(wildcard wit/*.wit)
RUST_SDK := $(SHARE)/rust/source

STAGED += $(RUST_SDK)/Cargo.toml
LINTS += lint-rust-sdk

$(RUST_SDK)/Cargo.toml: Cargo.toml $(RUST_SDK_SOURCES)
	rm -rf $(@D)
	mkdir -p $(@D)
	tar -c $(RUST_SDK_SOURCES) | tar -x -C $(@D)
	printf '[workspace]\nresolver = "3"\nmembers = ["guest-sdk/libffi", "guest-sdk/rust", "guest-sdk/sys"]\n\n' > $@
	sed -n '/^\[workspace\.package\]/,/^$$/p; /^\[workspace\.lints/,/^$$/p' $< >> $@
	grep -E '^(\[workspace\.dependencies\]|rmpi-sys )' $< >> $@

.PHONY: lint-rust-sdk rust-guests
lint-rust-sdk: | setup
	@scripts/rust-linters.sh
	cargo clippy $(RUST_GUESTS) -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --release --locked --target wasm32-wasip1 --no-deps -p rmpi -p rmpi-sys

rust-guests: | setup
	cargo build $(RUST_GUESTS)
	@scripts/wasm-targets.sh wasm32-wasip1-threads
	cargo build --release --locked --target wasm32-wasip1-threads -p rmpi-programs --example threads
