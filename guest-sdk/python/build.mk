# Builds the two interpreters that run Python scripts: one without threads, and one with.

PYTHON_WORK := target/python
PYTHON_SOURCE := guest-sdk/python
PYTHON_TOOLS := $(PYTHON_WORK)/tools/bin
PYTHON_PARTS := $(addprefix $(PYTHON_WORK)/,cpython numpy mpi4py)
PYTHON_MODULES = $(PYTHON_WORK)/numpy/lib/*.a $(PYTHON_WORK)/mpi4py/lib/*.a
PYTHON_C := $(addprefix $(PYTHON_SOURCE)/,extents.c main.c placeholders.c sites.c support.c) $(PYTHON_WORK)/generated.c
INTERPRETERS := $(SHARE)/python/python.wasm $(SHARE)/python/python-threads.wasm

LINTS += lint-python

.PHONY: python interpreters lint-python
python: all
	$(SUBMAKE) -j2 -o setup -o all interpreters
	$(SUBMAKE) -o setup playground

interpreters: $(INTERPRETERS) $(SHARE)/python/licences.txt $(SHARE)/python/MPI.pyi

$(PYTHON_WORK)/parts.stamp: $(wildcard scripts/python.sh scripts/python/* $(PYTHON_SOURCE)/*.patch) $(PYTHON_SOURCE)/tools/train.py $(SHARE)/include/mpi.h $(SYSROOT_STAMP)
	scripts/python.sh $(PYTHON_WORK) $(RMPI_WASM)
	touch $@

$(PYTHON_WORK)/generated.c: $(PYTHON_SOURCE)/tools/generate.py $(PYTHON_WORK)/parts.stamp
	$(PYTHON_TOOLS)/python3 $< $(SHARE)/include/mpi.h $(PYTHON_MODULES) > $@

$(PYTHON_WORK)/library/archive: $(PYTHON_SOURCE)/tools/library.py $(wildcard $(PYTHON_SOURCE)/_rmpi/*.py) $(PYTHON_WORK)/parts.stamp
	rm -rf $(@D)
	$(PYTHON_TOOLS)/python3 $< $(@D) $(addsuffix /python,$(PYTHON_PARTS)) $(PYTHON_SOURCE)

$(PYTHON_WORK)/blas.o: $(PYTHON_SOURCE)/blas.cpp $(SYSROOT_STAMP)
	$(RMPI_WASM) c++ -g0 -std=c++20 -Wall -Werror -fcx-limited-range -c $< -o $@

# Several of NumPy's modules have copies of the same helpers.
$(PYTHON_WORK)/python.wasm: $(PYTHON_SOURCE)/no_threads.c
$(PYTHON_WORK)/python.wasm: private PYTHON_WRAPS := -Wl,--wrap=PyEval_SaveThread,--wrap=PyEval_RestoreThread
$(PYTHON_WORK)/python.wasm $(PYTHON_WORK)/python-threads.wasm: $(PYTHON_C) $(PYTHON_SOURCE)/interpreter.h $(PYTHON_WORK)/blas.o $(SHARE)/lib/libmpi.a
	$(RMPI_WASM) cc -g0 -Wall -Werror -DNDEBUG -I$(PYTHON_SOURCE) -isystem $(PYTHON_WORK)/cpython/include $(filter %.c %.o,$^) \
	  $(PYTHON_MODULES) $(PYTHON_WORK)/core/lib/core.o $(PYTHON_WORK)/cpython/lib/*.a -lc++ $(PYTHON_WRAPS) -Wl,--allow-multiple-definition -o $@

$(INTERPRETERS): $(SHARE)/python/%: $(PYTHON_WORK)/% $(PYTHON_WORK)/library/archive $(PYTHON_SOURCE)/tools/assemble.py
	mkdir -p $(@D)
	RMPI_WASM_CACHE=$(PYTHON_WORK)/cache $(RMPI_WASM) run --dir $(PYTHON_WORK)/library::/tmp/.python3.13 $< > $<.memories < /dev/null
	$(PYTHON_TOOLS)/python3 $(PYTHON_SOURCE)/tools/assemble.py $< $<.memories $(PYTHON_WORK)/library/archive $@

$(SHARE)/python/licences.txt: $(PYTHON_WORK)/parts.stamp
	mkdir -p $(@D)
	cat $(addsuffix /licences/*,$(PYTHON_PARTS)) > $@

# The playground completes mpi4py's names from it.
$(SHARE)/python/MPI.pyi: $(PYTHON_WORK)/parts.stamp
	mkdir -p $(@D)
	cp $(PYTHON_WORK)/mpi4py/python/mpi4py/MPI.pyi $@

lint-python:
	@scripts/peers.sh $(PEERS) python-linters
	$(PEERS)/python-linters/bin/ruff check --quiet --no-cache
	$(PEERS)/python-linters/bin/ruff format --quiet --no-cache --check
	cd $(PYTHON_SOURCE) && ../../$(PEERS)/python-linters/bin/mypy --strict --python-version 3.13 \
	  --ignore-missing-imports --cache-dir ../../target/mypy _rmpi _rmpi_support.pyi tools/*.py ../../bench/python.py
