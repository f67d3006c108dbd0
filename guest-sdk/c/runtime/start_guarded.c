/* Runs `main` inside a `try`, if the program can throw. The linker puts this in place of the
 * function that libc calls, for --wrap=__main_void. */
#include "host.h"

int __real___main_void(void);
WEAK int rmpi_libc_guard(int (*main)(void));

int __wrap___main_void(void) { return rmpi_libc_guard ? rmpi_libc_guard(__real___main_void) : __real___main_void(); }
