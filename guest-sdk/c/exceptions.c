/* The sysroot's libc++ has no exception runtime. These let code with `try` and `throw` link, and
 * run until it really throws. They are weak, so that a real runtime replaces them. */
#include <stdio.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))

/* std::type_info in the Itanium C++ ABI. */
struct type_info {
    const void *vtable;
    const char *mangled_name;
};

static _Noreturn void refuse(const char *type) {
    fflush(stdout);
    fprintf(stderr, "a C++ exception (%s) was thrown, and rmpi-wasm cannot unwind to a catch\n", type);
    abort();
}

WEAK void *__cxa_allocate_exception(size_t size) {
    void *exception = malloc(size);
    if (!exception) refuse("out of memory");
    return exception;
}

WEAK void __cxa_free_exception(void *exception) { free(exception); }

WEAK void __cxa_throw(void *exception, const struct type_info *type, void *(*destroy)(void *)) {
    refuse(type->mangled_name);
}

WEAK void *__cxa_init_primary_exception(void *exception, const struct type_info *type, void *(*destroy)(void *)) {
    refuse(type->mangled_name);
}

/* No exception is ever in flight, so only a stray `throw;` gets here. */
WEAK void __cxa_rethrow(void) { refuse("rethrown"); }
WEAK void *__cxa_begin_catch(void *exception) { refuse("caught"); }
WEAK void *__cxa_get_exception_ptr(void *exception) { refuse("caught"); }
WEAK void __cxa_end_catch(void) { refuse("caught"); }
