// The Itanium C++ ABI's exception functions, over WebAssembly's exception handling. The sysroot's
// libc++abi was built without them.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <exception>
#include <new>
#include <typeinfo>
#include <utility>

#include "host.h"

asm(".tagtype __cpp_exception i32\n.weak __cpp_exception\n__cpp_exception:");

namespace rmpi {

// The header that precedes a thrown object.
struct alignas(16) Exception {
    const std::type_info *type;
    void *(*destroy)(void *);
    // The object's address, adjusted to the type of the catch clause.
    void *adjusted;
    // One for each throw in progress, each active handler and each exception_ptr.
    unsigned references;
    // Where it was thrown.
    uint32_t site;

    static Exception *of(void *object) { return static_cast<Exception *>(object) - 1; }
    void *object() { return this + 1; }
};

struct Handler {
    Exception *exception;
    Handler *outer;
};

// The layout of libc++abi's __shim_type_info, from which all its type_info classes derive.
struct ShimTypeInfo : std::type_info {
    virtual void unused_first() const = 0;
    virtual void unused_second() const = 0;
    virtual bool can_catch(const std::type_info *thrown, void *&object) const = 0;
};

static Handler *handlers;
static unsigned uncaught_count;
// The latest exception, until it is caught. A `noexcept` function terminates without catching it.
static Exception *uncaught;

// The host instruments the module to store the call site of each throw here, as for calls into MPI.
static volatile uint32_t *const CALL_SITE = reinterpret_cast<uint32_t *>(8);

[[noreturn]] static void start_unwinding(Exception *exception) {
    exception->references++, uncaught_count++, uncaught = exception;
    exception->adjusted = exception->object();
    __builtin_wasm_throw(0, exception);
    __builtin_unreachable();
}

static bool catches(const std::type_info *type, Exception *exception) {
    void *object = exception->object();
    if (type && !static_cast<const ShimTypeInfo *>(type)->can_catch(exception->type, object)) return false;
    exception->adjusted = object;
    return true;
}

struct Leb128Reader {
    const uint8_t *at;

    int32_t number(bool is_signed = false) {
        uint32_t value = 0, shift = 0;
        do value |= (*at & 0x7f) << shift, shift += 7;
        while (*at++ & 0x80);
        return is_signed && shift < 32 && at[-1] & 0x40 ? value | ~0u << shift : value;
    }
};

// Reads a function's exception table (LSDA), and returns the landing pad's matching clause, or 0.
static int32_t choose_clause(const uint8_t *table, uint32_t pad, Exception *exception) {
    constexpr uint8_t OMITTED = 0xff;
    Leb128Reader reader{table + 2};
    if (table[1] == OMITTED) return 0;
    int32_t to_types = reader.number();
    const uint8_t *types_end = reader.at++ + to_types;
    int32_t to_actions = reader.number(), action = 0;
    const uint8_t *actions = reader.at + to_actions;
    for (uint32_t index = 0; index <= pad; index++) reader.number(), action = reader.number();
    if (action == 0) return 0;

    for (reader.at = actions + action - 1;;) {
        if (int32_t clause = reader.number(true); clause > 0) {
            const std::type_info *type;
            memcpy(&type, types_end - clause * sizeof type, sizeof type);
            if (catches(type, exception)) return clause;
        }
        int32_t next = Leb128Reader{reader}.number(true);
        if (next == 0) return 0;
        reader.at += next;
    }
}

// Ends the job, and reports the place where the current exception was thrown.
static void on_terminate() {
    Exception *exception = uncaught ? uncaught : handlers ? handlers->exception : nullptr;
    if (!exception) rmpi_libc_fail(134, "std::terminate was called");
    const char *name = exception->type->name(), *readable = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
    bool is_standard = catches(&typeid(std::exception), exception);
    char message[1024];
    snprintf(message, sizeof message, "an exception of type %s was not caught%s%s", readable ? readable : name,
             is_standard ? ": " : "", is_standard ? static_cast<std::exception *>(exception->adjusted)->what() : "");
    *CALL_SITE = exception->site;
    rmpi_libc_fail(134, message);
}

[[gnu::constructor(101)]] static void install_terminate_handler() { std::set_terminate(on_terminate); }

}  // namespace rmpi

using namespace rmpi;

extern "C" {

int rmpi_libc_guard(int (*main)()) {
    try {
        return main();
    } catch (...) {
        std::terminate();
    }
}

// The compiler's landing pads fill in the first two fields, and read the third.
struct {
    uint32_t pad;
    const uint8_t *table;
    int32_t clause;
} __wasm_lpad_context;

int _Unwind_CallPersonality(Exception *exception) {
    auto &context = __wasm_lpad_context;
    context.clause = choose_clause(context.table, context.pad, exception);
    return 0;
}
}

namespace __cxxabiv1 {
extern "C" {

void *__cxa_allocate_exception(size_t size) noexcept {
    auto exception = static_cast<Exception *>(calloc(1, sizeof(Exception) + size));
    if (!exception) rmpi_libc_fail(134, "there is no memory for an exception");
    return exception->object();
}

void __cxa_free_exception(void *object) noexcept { free(Exception::of(object)); }

__cxa_exception *__cxa_init_primary_exception(void *object, std::type_info *type, void *(*destroy)(void *)) noexcept {
    *Exception::of(object) = {type, destroy};
    return reinterpret_cast<__cxa_exception *>(Exception::of(object));
}

void __cxa_throw(void *object, std::type_info *type, void *(*destroy)(void *)) {
    *Exception::of(object) = {.type = type, .destroy = destroy, .site = *CALL_SITE};
    *CALL_SITE = 0;
    start_unwinding(Exception::of(object));
}

void __cxa_increment_exception_refcount(void *object) noexcept {
    if (object) Exception::of(object)->references++;
}

void __cxa_decrement_exception_refcount(void *object) noexcept {
    if (!object || --Exception::of(object)->references > 0) return;
    if (auto destroy = Exception::of(object)->destroy) destroy(object);
    __cxa_free_exception(object);
}

void *__cxa_get_exception_ptr(void *exception) noexcept { return static_cast<Exception *>(exception)->adjusted; }

void *__cxa_begin_catch(void *exception) noexcept {
    void *place = malloc(sizeof(Handler));
    if (!place) rmpi_libc_fail(134, "there is no memory to catch an exception");
    handlers = new (place) Handler{static_cast<Exception *>(exception), handlers};
    uncaught_count--, uncaught = nullptr;
    return handlers->exception->adjusted;
}

void __cxa_end_catch() {
    Handler *handler = std::exchange(handlers, handlers->outer);
    __cxa_decrement_exception_refcount(handler->exception->object());
    free(handler);
}

void __cxa_rethrow() {
    if (!handlers) std::terminate();
    start_unwinding(handlers->exception);
}

void *__cxa_current_primary_exception() noexcept {
    void *object = handlers ? handlers->exception->object() : nullptr;
    __cxa_increment_exception_refcount(object);
    return object;
}

void __cxa_rethrow_primary_exception(void *object) {
    if (object) start_unwinding(Exception::of(object));
}

std::type_info *__cxa_current_exception_type() {
    return handlers ? const_cast<std::type_info *>(handlers->exception->type) : nullptr;
}

unsigned __cxa_uncaught_exceptions() noexcept { return uncaught_count; }
bool __cxa_uncaught_exception() noexcept { return uncaught_count > 0; }
}
}  // namespace __cxxabiv1
