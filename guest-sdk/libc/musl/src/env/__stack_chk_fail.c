/* The runtime of -fstack-protector. */
#include <stdint.h>

_Noreturn void rmpi_libc_fail(int status, const char *message);

/* It finds mistakes and not attackers, so it need not be secret. No byte is zero, so that a string's
 * terminator changes it too. */
uintptr_t __stack_chk_guard = 0xa5c3e1f78b6d4f29;

_Noreturn void __stack_chk_fail(void) {
    rmpi_libc_fail(134, "stack smashing detected: this function has written past the end of a local array");
}
