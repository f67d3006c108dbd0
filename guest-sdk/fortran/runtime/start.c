/* Starts flang's runtime. A Fortran main program calls this first: see toolchain/src/fortran/retarget.rs. */
#include "host.h"

void _FortranAProgramStart(int argc, char **argv, char **environment, const void *defaults);

void rmpi_fortran_start(const void *defaults) { _FortranAProgramStart(__libc_argc, __libc_argv, __environ, defaults); }
