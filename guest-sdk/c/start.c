/* Calls a `main` that has parameters. libc's function of this name knows only argc and argv, so a
 * `main` that also takes the environment would trap. `main(void)` defines the name itself. */
#include <stdlib.h>
#include <sysexits.h>
#include <wasi/api.h>
#include <wasi/libc-environ.h>

#define WEAK __attribute__((weak))

/* The symbols that clang gives to a `main` with two parameters and with three. */
WEAK int __main_argc_argv(int argc, char **argv);
WEAK int main_with_environment(int argc, char **argv, char **environment) __asm__("main");

WEAK int __main_void(void) {
    size_t argc, bytes;
    if (__wasi_args_sizes_get(&argc, &bytes)) _Exit(EX_OSERR);
    char **argv = calloc(argc + 1, sizeof *argv);
    uint8_t *text = malloc(bytes);
    if (!argv || !text || __wasi_args_get((uint8_t **)argv, text)) _Exit(EX_OSERR);
    if (__main_argc_argv) return __main_argc_argv(argc, argv);
    return main_with_environment(argc, argv, __wasilibc_get_environ());
}
