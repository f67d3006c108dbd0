#include <stdlib.h>

_Noreturn void __sys_abort(const char *message);

_Noreturn void abort(void) { __sys_abort("abort was called"); }
