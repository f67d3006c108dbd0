# The Rust SDK. Cargo builds it into each program, so nothing is staged.

RUST_GUESTS := --release --locked --target wasm32-wasip1 -p rmpi -p rmpi-examples -p rmpi-programs --lib --examples

LINTS += lint-rust-sdk

.PHONY: lint-rust-sdk rust-guests
lint-rust-sdk: | setup
	@scripts/rust-linters.sh
	cargo clippy $(RUST_GUESTS) -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --release --locked --target wasm32-wasip1 --no-deps -p rmpi -p rmpi-sys

rust-guests: | setup
	cargo build $(RUST_GUESTS)
	@scripts/wasm-targets.sh wasm32-wasip1-threads
	cargo build --release --locked --target wasm32-wasip1-threads -p rmpi-programs --example threads
