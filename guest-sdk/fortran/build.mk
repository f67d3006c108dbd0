# Builds what `rmpi-wasm fortran` needs: flang's runtime and modules, and MPI's three interfaces.

FORTRAN_WORK := target/fortran
FORTRAN_SOURCE := guest-sdk/fortran
FORTRAN_SHARE := $(SHARE)/fortran
FORTRAN_LLVM := $(FORTRAN_WORK)/llvm
FORTRAN_CC = $(GUEST_CC) -isystem $(SHARE)/include -Iguest-sdk/c/runtime -isystem $(FORTRAN_LLVM)/flang/include/flang
FORTRAN_HEADERS := $(wildcard $(FORTRAN_SOURCE)/*/*.h) guest-sdk/c/runtime/host.h $(FORTRAN_WORK)/parts.stamp
FORTRAN_RUNTIME := $(patsubst $(FORTRAN_SOURCE)/%,$(FORTRAN_WORK)/%.o,$(wildcard $(FORTRAN_SOURCE)/runtime/*.c*))
FORTRAN_MPI := $(patsubst $(FORTRAN_SOURCE)/%,$(FORTRAN_WORK)/%.o,$(wildcard $(FORTRAN_SOURCE)/mpi/*.c)) \
  $(addprefix $(FORTRAN_WORK)/,wrappers.o profiling.o modules.o)
# In the order in which they use each other.
FORTRAN_INTRINSIC := __fortran_builtins __fortran_ieee_exceptions __fortran_type_info iso_c_binding iso_fortran_env_impl \
  iso_fortran_env ieee_exceptions ieee_arithmetic ieee_features

LINTS += lint-fortran

.PHONY: fortran fortran-parts lint-fortran
fortran: all
	$(SUBMAKE) -j2 -o setup -o all fortran-parts

fortran-parts: $(FORTRAN_SHARE)/lib/libflang_rt.a $(FORTRAN_SHARE)/lib/libmpifort.a $(SHARE)/include/ISO_Fortran_binding.h

$(FORTRAN_WORK)/parts.stamp: scripts/fortran.sh $(FORTRAN_SOURCE)/flang-rt.patch $(FORTRAN_SOURCE)/runtime/gfortran.h $(SYSROOT_STAMP)
	scripts/fortran.sh $(FORTRAN_WORK) $(SYSROOT) $(PADDING_CLANG)
	touch $@

$(FORTRAN_SHARE)/procedures.txt: $(wildcard $(FORTRAN_SOURCE)/tools/*.py) $(SHARE)/include/mpi.h $(FORTRAN_WORK)/parts.stamp
	mkdir -p $(@D)/include $(@D)/lib $(@D)/with-interfaces
	PYTHONPATH=$(FORTRAN_WORK)/standard python3 -B $(FORTRAN_SOURCE)/tools/generate.py $(SHARE)/include/mpi.h $(FORTRAN_WORK)
	cp $(FORTRAN_WORK)/mpif.h $(FORTRAN_WORK)/mpif-ext.h $(@D)/include
	cat $(FORTRAN_WORK)/mpif.h $(FORTRAN_WORK)/interfaces.h > $(@D)/with-interfaces/mpif.h
	cp $(FORTRAN_WORK)/procedures.txt $@

$(FORTRAN_WORK)/wrappers.o $(FORTRAN_WORK)/profiling.o: %.o: $(FORTRAN_SHARE)/procedures.txt $(FORTRAN_HEADERS)
	$(FORTRAN_CC) -I$(FORTRAN_SOURCE)/mpi -Wno-type-safety -c $*.c -o $@

$(FORTRAN_WORK)/%.c.o: $(FORTRAN_SOURCE)/%.c $(FORTRAN_HEADERS) $(SHARE)/include/mpi.h
	@mkdir -p $(@D)
	$(FORTRAN_CC) -c $< -o $@

$(FORTRAN_WORK)/%.cpp.o: $(FORTRAN_SOURCE)/%.cpp $(FORTRAN_HEADERS)
	@mkdir -p $(@D)
	$(FORTRAN_CC) -fno-exceptions -fno-rtti -DNDEBUG -DFLANG_LITTLE_ENDIAN=1 \
	  $(addprefix -isystem $(FORTRAN_LLVM)/,flang/include flang-rt/include flang-rt/lib/runtime) -c $< -o $@

# The modules that come with flang were compiled for the machine that it runs on, whose kinds may be others.
# Only one of them has anything to link.
$(FORTRAN_WORK)/intrinsic.o: $(FORTRAN_WORK)/parts.stamp | $(FORTRAN_SHARE)/procedures.txt
	for ending in F90 h; do \
	  sed -E 's/@LIBOMP_VERSION_MAJOR@/5/; s/@LIBOMP_OMP_YEAR_MONTH@/201611/; s/@LIBOMP_[A-Z_]+@/0/' \
	    $(FORTRAN_LLVM)/openmp/module/omp_lib.$$ending.var > $(FORTRAN_WORK)/omp_lib.$$ending; done
	cp $(FORTRAN_WORK)/omp_lib.h $(FORTRAN_SHARE)/include
	for source in $(FORTRAN_INTRINSIC:%=$(FORTRAN_LLVM)/flang/module/%.f90) $(FORTRAN_WORK)/omp_lib.F90; do \
	  $(RMPI_WASM) fortran -w -cpp -J $(FORTRAN_SHARE)/include -fsyntax-only $$source || exit; done
	$(RMPI_WASM) fortran -g0 -w -cpp -J $(FORTRAN_SHARE)/include -c $(FORTRAN_LLVM)/flang/module/iso_fortran_env_impl.f90 -o $@

$(FORTRAN_WORK)/modules.o: $(FORTRAN_SHARE)/procedures.txt $(FORTRAN_WORK)/intrinsic.o
	$(RMPI_WASM) fortran -g0 -w -J $(FORTRAN_SHARE)/include -c $(FORTRAN_WORK)/modules.f90 -o $@

$(FORTRAN_SHARE)/lib/libflang_rt.a: $(FORTRAN_RUNTIME) $(FORTRAN_WORK)/intrinsic.o
	cp $(FORTRAN_WORK)/libflang_rt.a $@
	$(AR_WASM) rs $@ $(FORTRAN_RUNTIME) $(FORTRAN_WORK)/intrinsic.o

$(FORTRAN_SHARE)/lib/libmpifort.a: $(FORTRAN_MPI)
	rm -f $@
	$(AR_WASM) rcs $@ $^

$(SHARE)/include/ISO_Fortran_binding.h: $(FORTRAN_WORK)/parts.stamp
	cp $(FORTRAN_LLVM)/flang/include/flang/$(@F) $@

# `lint-python` runs the linter and the formatter on all of the project's Python.
lint-fortran: lint-python
	$(PEERS)/python-linters/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy $(FORTRAN_SOURCE)/tools
