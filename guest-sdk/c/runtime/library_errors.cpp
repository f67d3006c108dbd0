// The compiled part of libc++ was built without exceptions. Where it would throw, it aborts with
// "NAME was thrown in -fno-exceptions mode", so these replace its abort functions and throw.
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <ios>
#include <new>
#include <stdexcept>
#include <system_error>
#include <typeinfo>

#include "host.h"

namespace rmpi {

template <class Error> [[noreturn]] static void raise(va_list details) {
    if constexpr (std::is_constructible_v<Error, const char *>) throw Error(va_arg(details, const char *));
    else throw Error();
}

template <> [[noreturn]] void raise<std::system_error>(va_list details) {
    int code = va_arg(details, int);
    throw std::system_error(code, std::generic_category(), va_arg(details, const char *));
}

[[noreturn, gnu::noinline]] static void throw_or_report(const char *format, va_list details) {
#define IF_NAMED(Error) \
    if (!strncmp(format, #Error " was thrown", strlen(#Error " was thrown"))) raise<std::Error>(details)
    IF_NAMED(bad_alloc);
    IF_NAMED(bad_cast);
    IF_NAMED(invalid_argument);
    IF_NAMED(length_error);
    IF_NAMED(logic_error);
    IF_NAMED(out_of_range);
    IF_NAMED(overflow_error);
    IF_NAMED(runtime_error);
    IF_NAMED(system_error);
    IF_NAMED(ios_base::failure);
    char message[512];
    vsnprintf(message, sizeof message, format, details);
    rmpi_libc_fail(134, message);
}

// Defined under other C++ names, since libc++ declares the real functions noexcept.
#define REPLACE(name, symbol)                                        \
    [[noreturn]] void name(const char *format, ...) __asm__(symbol); \
    [[gnu::weak]] void name(const char *format, ...) {               \
        va_list details;                                             \
        va_start(details, format);                                   \
        throw_or_report(format, details);                            \
    }
#define TEXT(name) TEXT_OF(name)
#define TEXT_OF(name) #name
REPLACE(library_abort, "_ZNSt3" TEXT(_LIBCPP_ABI_NAMESPACE) "22__libcpp_verbose_abortEPKcz")
REPLACE(runtime_abort, "__abort_message")

}  // namespace rmpi

extern "C" {
void __cxa_bad_cast() { throw std::bad_cast(); }
void __cxa_bad_typeid() { throw std::bad_typeid(); }
void __cxa_throw_bad_array_new_length() { throw std::bad_array_new_length(); }
}
