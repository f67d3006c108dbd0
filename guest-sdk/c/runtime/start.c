/* Calls a `main` that has parameters; `main(void)` defines this name itself. The reference is not weak,
 * so that the linker finds a `main` in a static library. */
#include "host.h"

/* The symbol that clang gives to a `main` with two parameters. */
int __main_argc_argv(int argc, char **argv);

WEAK int __main_void(void) { return __main_argc_argv(__libc_argc, __libc_argv); }
