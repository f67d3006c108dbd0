/* Runs `main` inside a `try`, if the program can throw. The linker puts this in place of the
 * function that libc calls, for --wrap=__main_void. */
#include "host.h"

int __real___main_void(void);
WEAK int rmpi_libc_guard(int (*main)(void));

int __wrap___main_void(void) {
    /* The program's constants lie just above the stack and can be written. Without this gap, a small
     * overrun of an array in `main` that Linux survives would silently change its format strings. */
    char gap[4096];
    __asm__ volatile("" : : "r"(gap) : "memory");
    int status = rmpi_libc_guard ? rmpi_libc_guard(__real___main_void) : __real___main_void();
    __asm__ volatile("" : : "r"(gap) : "memory");
    return status;
}
