#include <assert.h>
#include <stdio.h>

_Noreturn void __sys_abort(const char *message);

_Noreturn void __assert_fail(const char *condition, const char *file, int line, const char *function) {
    char message[1024];
    snprintf(message, sizeof message, "the assertion `%s` is false, in %s at %s:%d", condition, function, file, line);
    __sys_abort(message);
}
