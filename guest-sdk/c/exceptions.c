/* The sysroot's libc++ has no exception runtime. These let code with `try` and `throw` link, and
 * run until it really throws. They are weak, so that a real runtime replaces them. */
#include <stdio.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))

/* std::type_info in the Itanium C++ ABI. Only a class with one base has the last field. */
struct type_info {
    const void *const *vtable;
    const char *mangled_name;
    const struct type_info *base;
};

extern const struct type_info std_exception __asm__("_ZTISt9exception");
extern const void *const one_base_vtable[] __asm__("_ZTVN10__cxxabiv120__si_class_type_infoE");

/* The result of `what()`, which follows the two destructors in std::exception's vtable. */
static const char *what(void *exception, const struct type_info *type) {
    while (type->vtable == &one_base_vtable[2]) type = type->base;
    if (type != &std_exception) return "no message";
    return (*(const char *(***)(void *))exception)[2](exception);
}

static _Noreturn void refuse(const char *type, const char *message) {
    fflush(stdout);
    fprintf(stderr, "a C++ exception was thrown (%s: %s), and rmpi-wasm cannot unwind to a catch\n", type, message);
    abort();
}

WEAK void *__cxa_allocate_exception(size_t size) {
    void *exception = malloc(size);
    if (!exception) refuse("St9bad_alloc", "no memory for the exception");
    return exception;
}

WEAK void __cxa_free_exception(void *exception) { free(exception); }

WEAK void __cxa_throw(void *exception, const struct type_info *type, void *(*destroy)(void *)) {
    refuse(type->mangled_name, what(exception, type));
}

WEAK void *__cxa_init_primary_exception(void *exception, const struct type_info *type, void *(*destroy)(void *)) {
    refuse(type->mangled_name, "made for an exception_ptr");
}

/* No exception is ever in flight, so only a stray `throw;` gets here. */
WEAK void __cxa_rethrow(void) { refuse("unknown", "rethrown"); }
WEAK void *__cxa_begin_catch(void *exception) { refuse("unknown", "caught"); }
WEAK void *__cxa_get_exception_ptr(void *exception) { refuse("unknown", "caught"); }
WEAK void __cxa_end_catch(void) { refuse("unknown", "caught"); }
