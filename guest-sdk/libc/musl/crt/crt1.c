/* A module's entry point: it sets up the C library, runs `main`, and exits. */
#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

#include "libc.h"
#include "pthread_impl.h"

/* In syscalls/process.c. The first counts the strings and their bytes, and the second stores them. */
void __sys_measure_strings(size_t *arguments, size_t *variables, size_t *bytes);
void __sys_copy_strings(char **arguments, size_t argument_count, char **variables, size_t variable_count, char *text);
/* The linker's function that runs the constructors. */
void __wasm_call_ctors(void);
/* `main`, whatever parameters it has. */
int __main_void(void);
/* Runs a function inside a `try`. It is linked if the program can throw. */
weak int rmpi_libc_guard(int (*function)(void));

extern char __stack_high;
enum { LOWEST_ADDRESS = 65536 };

int __libc_argc;
char **__libc_argv;

static int run(void) {
    __wasm_call_ctors();
    exit(__main_void());
}

__attribute__((export_name("_start"))) void _start(void) {
    static size_t auxiliary[] = {AT_PAGESZ, PAGESIZE, AT_NULL};
    size_t arguments, variables, bytes;
    __sys_measure_strings(&arguments, &variables, &bytes);
    /* As on Linux, the strings lie at the top of the stack. The program's constants lie just above
     * it and can be written, so without some room a small overrun of an array in `main`, which Linux
     * survives, would change its format strings. */
    char *pointers[arguments + variables + 2], text[bytes + 4096];
    __libc_argc = arguments, __libc_argv = pointers, __environ = pointers + arguments + 1;
    __sys_copy_strings(__libc_argv, arguments, __environ, variables, text + 4096);

    __progname = __progname_full = arguments ? pointers[0] : "";
    for (char *at = __progname_full; *at; at++)
        if (*at == '/') __progname = at + 1;
    libc.auxv = auxiliary, libc.page_size = PAGESIZE;

    pthread_t self = &__main_thread;
    self->self = self->next = self->prev = self;
    self->tid = __sys_gettid();
    self->detach_state = DT_JOINABLE;
    self->stack = &__stack_high, self->stack_size = (size_t)&__stack_high - LOWEST_ADDRESS;
    self->locale = &libc.global_locale;
    self->robust_list.head = &self->robust_list.head;

    rmpi_libc_guard ? rmpi_libc_guard(run) : run();
}
