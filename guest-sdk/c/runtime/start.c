/* Calls a `main` that has parameters; `main(void)` defines this name itself. libc's own refers to
 * `main` weakly, and so would not find one in a static library. */
#include <stdlib.h>
#include <sysexits.h>
#include <wasi/api.h>

#include "host.h"

/* The symbol that clang gives to a `main` with two parameters. */
int __main_argc_argv(int argc, char **argv);

WEAK int __main_void(void) {
    size_t argc, bytes;
    if (__wasi_args_sizes_get(&argc, &bytes)) _Exit(EX_OSERR);
    char **argv = calloc(argc + 1, sizeof *argv);
    uint8_t *text = malloc(bytes);
    if (!argv || !text || __wasi_args_get((uint8_t **)argv, text)) _Exit(EX_OSERR);
    return __main_argc_argv(argc, argv);
}
