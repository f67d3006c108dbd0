// Reports an exception that nothing catches, with the line that threw it. WebAssembly unwinds the stack
// before it knows that there is no handler, so that line must be remembered.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <exception>
#include <typeinfo>
#include <unwind.h>

#include "host.h"

namespace rmpi {

using Destructor = void *(*)(void *);

// An exception that has not been destroyed yet. The newest comes first.
static struct Thrown {
    Thrown *older;
    void *object;
    Destructor destroy;
    uint32_t site;
} *thrown;

// The loader makes each `throw` store its site here, as it does for calls into MPI.
static volatile uint32_t *const CALL_SITE = reinterpret_cast<uint32_t *>(8);

static Thrown **find(void *object) {
    Thrown **link = &thrown;
    while (*link && (*link)->object != object) link = &(*link)->older;
    return link;
}

static void *forget_and_destroy(void *object) {
    // An exception may end in another thread than it began in.
    __sys_lock();
    Thrown **link = find(object), *record = *link;
    *link = record->older;
    __sys_unlock();
    Destructor destroy = record->destroy;
    free(record);
    return destroy ? destroy(object) : object;
}

static const char *what_of_current() {
    try {
        throw;
    } catch (const std::exception &exception) {
        return exception.what();
    } catch (...) {
        return nullptr;
    }
}

static void on_terminate() {
    // A `noexcept` function terminates without catching. The unwinder's header precedes the object.
    if (std::uncaught_exceptions() > 0 && thrown) abi::__cxa_begin_catch(static_cast<_Unwind_Exception *>(thrown->object) - 1);
    const std::type_info *type = abi::__cxa_current_exception_type();
    if (!type) rmpi_libc_fail(134, "std::terminate was called");

    const char *readable = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), *what = what_of_current();
    char message[1024];
    snprintf(message, sizeof message, "an exception of type %s was not caught%s%s", readable ? readable : type->name(),
             what ? ": " : "", what ? what : "");
    __sys_lock();
    Thrown *record = *find(abi::__cxa_current_primary_exception());
    *CALL_SITE = record ? record->site : 0;
    rmpi_libc_fail(134, message);
}

}  // namespace rmpi

extern "C" {

[[noreturn]] void __real___cxa_throw(void *object, std::type_info *type, rmpi::Destructor destroy);

// The linker puts this in place of libc++abi's function, for --wrap=__cxa_throw.
[[noreturn]] void __wrap___cxa_throw(void *object, std::type_info *type, rmpi::Destructor destroy) {
    using namespace rmpi;
    if (auto record = static_cast<Thrown *>(malloc(sizeof(Thrown)))) {
        __sys_lock();
        *record = {thrown, object, destroy, *CALL_SITE};
        thrown = record, destroy = forget_and_destroy;
        __sys_unlock();
    }
    *CALL_SITE = 0;
    __real___cxa_throw(object, type, destroy);
}

// The start-up code runs the constructors, `main` and each thread through this, if it is linked.
int rmpi_libc_guard(int (*run)()) {
    static bool has_begun;
    if (!has_begun) has_begun = true, std::set_terminate(rmpi::on_terminate);
    try {
        return run();
    } catch (...) {
        std::terminate();
    }
}
}
