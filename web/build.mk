# The npm package in web/dist, and the page of `run --browser`.

WEB_TOOLS := target/web-tools
WEB_CARGO := --release --locked --package rmpi-web --target wasm32-unknown-unknown
# The engines of a node's ranks are threads of one memory. Cargo parts these flags at the byte 31.
WEB_LINK := --shared-memory --import-memory --max-memory=4294967296 \
  $(addprefix --export=__,wasm_init_tls tls_size tls_align tls_base)
WEB_FLAGS := -Ctarget-feature=+simd128,+atomics $(addprefix -Clink-arg=,$(WEB_LINK))
WEB_RUSTFLAGS := RUSTC_WRAPPER="$$PWD/web/engine/rustc.sh" \
  CARGO_ENCODED_RUSTFLAGS="$$(printf '%s\037' $(WEB_FLAGS))--sysroot=$$PWD/$(WEB_TOOLS)/sysroot"
WEB_BIN := web/node_modules/.bin
WEB_PACKAGES := web/node_modules/.package-lock.json
WEB_BUNDLE := $(WEB_BIN)/esbuild --bundle --target=es2022 --log-level=warning
WEB_ENGINE_SOURCES := Cargo.toml Cargo.lock $(shell find engine loader node report toolchain wire wit web/engine -type f)

STAGED += $(SHARE)/web/command.js
LINTS += lint-web

$(WEB_PACKAGES): web/package-lock.json | setup
	cd web && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

web/pkg/engine_bg.wasm: $(WEB_ENGINE_SOURCES) | web-tools
	PATH="$$PWD/$(WEB_TOOLS)/bin:$$PATH" $(WEB_RUSTFLAGS) wasm-pack --log-level warn build web/engine \
	  --mode no-install --target web --no-pack --out-dir ../pkg --out-name engine -- --locked
	touch $@

# The workers share one script, since they start several times faster from a bundle.
web/dist/index.js: web/pkg/engine_bg.wasm $(shell find web/src -type f) web/tsconfig.json web/declarations.js $(WEB_PACKAGES)
	rm -rf web/dist
	$(WEB_BIN)/tsc --project web
	$(WEB_BUNDLE) web/src/worker/main.ts --outfile=web/dist/worker.js --log-override:empty-import-meta=silent
	mkdir web/dist/types
	cp web/pkg/types/index.d.ts web/dist/types
	node web/declarations.js >web/dist/types/types.d.ts
	cp LICENSE-APACHE LICENSE-MIT web/dist
	cp $< web/dist/engine.wasm
	$(WEB_BUNDLE) web/src/index.ts --outfile=$@ --format=esm

$(SHARE)/web/command.js: web/dist/index.js
	mkdir -p $(@D)
	cp web/dist/worker.js web/dist/engine.wasm $(@D)
	$(WEB_BUNDLE) web/src/command.ts --outfile=$@ --format=esm

.PHONY: web-tools browsers lint-web test-web
web-tools: | setup
	@scripts/web.sh tools $(WEB_TOOLS)
	@scripts/rust-threads.sh $(WEB_TOOLS)/sysroot

browsers:
	@scripts/web.sh browsers

lint-web: web/dist/index.js | web-tools
	@scripts/rust-linters.sh
	$(WEB_RUSTFLAGS) cargo clippy $(WEB_CARGO) -- -D warnings
	$(WEB_BIN)/eslint --max-warnings 0 .
	$(WEB_BIN)/prettier --log-level warn --check web/src web/tests web/*.js

test-web: all browsers
	@scripts/web.sh perfetto $(WEB_TOOLS)/perfetto
	node --test --test-concurrency=1 --test-reporter=spec web/tests/*.test.js
