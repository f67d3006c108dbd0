# The playground's site and its built-in exercises.

PLAYGROUND_SOURCES := $(wildcard examples/c/*.c) \
  $(shell find web/playground -type f -not -path '*/tests/*')

STAGED += $(SHARE)/playground/index.html $(SHARE)/exercises
LINTS += lint-playground

$(SHARE)/playground/index.html: $(PLAYGROUND_SOURCES) web/dist/index.js $(SHARE)/lib/libmpi.a $(SHARE)/lib/asan.o \
  $(GENERATED_HEADERS) $(PLAIN_HEADERS) $(LIBC_STAGED_HEADERS) $(wildcard $(SHARE)/python/*)
	node web/playground/build.js $(SHARE)

$(SHARE)/exercises: $(shell find exercises)
	rm -rf $@
	mkdir -p $(@D)
	cp -R exercises $@

.PHONY: playground lint-playground test-playground bench-playground
playground: $(SHARE)/playground/index.html

lint-playground: web/dist/index.js
	$(WEB_BIN)/tsc --project web/playground
	$(WEB_BIN)/tsc --project web/playground/workers
	$(WEB_BIN)/prettier --log-level warn --check web/playground

test-playground: all browsers
	node --test --test-concurrency=1 --test-reporter=spec web/playground/tests/*.test.js

bench-playground: all browsers
	node web/playground/tests/bench.js
