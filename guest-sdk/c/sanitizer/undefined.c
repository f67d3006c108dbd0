/* The runtime of -fsanitize=undefined: puts what clang's checks have found into words. Each of them passes
 * a record that starts with its place in the source. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "host.h"

struct place {
    const char *file;
    uint32_t line, column;
};

struct type {
    uint16_t kind;
    /* Of an integer: twice the logarithm of its bits, plus 1 if it is signed. Of a float: its bits. */
    uint16_t form;
    /* In quotes. */
    char name[];
};

enum { INTEGER, FLOAT };

struct record {
    struct place place;
    const struct type *type, *second_type;
};

/* A value of more than 64 bits is passed by its address. */
typedef uintptr_t value;

struct text {
    char letters[48];
};

static __int128 integer(const struct type *type, value given) {
    int bits = 1 << (type->form >> 1);
    if (bits > 64) return *(__int128 *)given;
    return type->form & 1 ? (__int128)((int64_t)(given << (64 - bits)) >> (64 - bits)) : given;
}

static struct text text_of(const struct type *type, value given) {
    struct text text = {"a value"};
    union { value bits; float single; double twice; } number = {given};
    if (type->kind == FLOAT && type->form >= 32)
        sprintf(text.letters, "%g", type->form == 32 ? number.single : type->form == 64 ? number.twice : (double)*(long double *)given);
    else if (type->kind == INTEGER && type->form >> 1 <= 6)
        sprintf(text.letters, type->form & 1 ? "%ld" : "%lu", (long)integer(type, given));
    return text;
}

#define TEXT(type, given) text_of(type, given).letters

__attribute__((format(printf, 3, 4))) static void __ubsan_report(struct place *place, bool is_fatal, const char *format, ...) {
    char message[512];
    uint32_t site = take_site();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t length = strlen(message);
    /* Code in a library's header has no site. */
    if (!site && place->file) snprintf(message + length, sizeof message - length, " (%s:%u)", place->file, place->line);
    __host_report_undefined((uintptr_t)message, strlen(message), is_fatal, site);
}

/* Defines a check's two handlers: one that reports each place once and goes on, and one that ends the job. */
#define LIST(...) __VA_ARGS__
#define HANDLER(name, parameters, arguments) \
    static void __ubsan_##name(bool is_fatal, LIST parameters); \
    void __ubsan_handle_##name##_abort parameters { __ubsan_##name(true, LIST arguments); } \
    void __ubsan_handle_##name parameters { \
        if (it->place.column == UINT32_MAX) return (void)take_site(); \
        it->place.column = UINT32_MAX; \
        __ubsan_##name(false, LIST arguments); \
    } \
    static void __ubsan_##name(bool is_fatal, LIST parameters)
#define REPORT(...) __ubsan_report(&it->place, is_fatal, __VA_ARGS__)

#define OVERFLOW(operation, sign) \
    HANDLER(operation##_overflow, (struct record *it, value left, value right), (it, left, right)) { \
        REPORT("%s " sign " %s does not fit into %s; use a wider type", TEXT(it->type, left), TEXT(it->type, right), it->type->name); \
    }

OVERFLOW(add, "+")
OVERFLOW(sub, "-")
OVERFLOW(mul, "*")

HANDLER(negate_overflow, (struct record *it, value given), (it, given)) {
    REPORT("the negative of %s does not fit into %s; use a wider type", TEXT(it->type, given), it->type->name);
}

HANDLER(divrem_overflow, (struct record *it, value left, value right), (it, left, right)) {
    if (it->type->kind == INTEGER && integer(it->type, right) == -1)
        REPORT("%s / -1 does not fit into %s; use a wider type", TEXT(it->type, left), it->type->name);
    else REPORT("%s is divided by zero; check the divisor first", TEXT(it->type, left));
}

HANDLER(shift_out_of_bounds, (struct record *it, value left, value right), (it, left, right)) {
    __int128 distance = integer(it->second_type, right);
    if (distance < 0 || distance >= 1 << (it->type->form >> 1))
        REPORT("a value of type %s is shifted by %s bits; shift by fewer than it has, and not by less than 0", it->type->name, TEXT(it->second_type, right));
    /* gcc defines a shift into the sign bit, as C++ does, and `1 << 31` is common. */
    else if (it->type->form >> 1 <= 6 && (unsigned __int128)integer(it->type, left) << distance >> (1 << (it->type->form >> 1)) == 0) take_site();
    else REPORT("%s << %s is not defined for %s; use an unsigned or a wider type", TEXT(it->type, left), TEXT(it->second_type, right), it->type->name);
}

HANDLER(out_of_bounds, (struct record *it, value index), (it, index)) {
    REPORT("the index %s is outside an array of type %s; check the index and the size", TEXT(it->second_type, index), it->type->name);
}

HANDLER(vla_bound_not_positive, (struct record *it, value length), (it, length)) {
    REPORT("an array is declared with the length %s; it must be at least 1", TEXT(it->type, length));
}

HANDLER(float_cast_overflow, (struct record *it, value given), (it, given)) {
    REPORT("%s does not fit into %s; check the range before converting it", TEXT(it->type, given), it->second_type->name);
}

HANDLER(load_invalid_value, (struct record *it, value given), (it, given)) {
    REPORT("%s is not a value of type %s; initialise the variable", TEXT(it->type, given), it->type->name);
}

HANDLER(implicit_conversion, (struct record *it, value from, value to), (it, from, to)) {
    REPORT("%s becomes %s when it is converted from %s to %s", TEXT(it->type, from), TEXT(it->second_type, to), it->type->name, it->second_type->name);
}

HANDLER(pointer_overflow, (struct record *it, value base, value result), (it, base, result)) {
    REPORT("%s; check the pointer and the offset", base ? "an offset takes a pointer outside the address space" : "an offset is added to a null pointer");
}

HANDLER(invalid_builtin, (struct record *it), (it)) { REPORT("a built-in function is given a value that it does not take, such as 0 for __builtin_clz"); }
HANDLER(nonnull_arg, (struct record *it), (it)) { REPORT("a null pointer is passed to a function that takes none; check the pointer"); }
HANDLER(nullability_arg, (struct record *it), (it)) { REPORT("a null pointer is passed for a _Nonnull parameter"); }
HANDLER(nonnull_return_v1, (struct record *it, struct place *where), (it, where)) { REPORT("a function returns a null pointer, though it is declared never to"); }
HANDLER(nullability_return_v1, (struct record *it, struct place *where), (it, where)) { REPORT("a function returns a null pointer for a _Nonnull result"); }

HANDLER(alignment_assumption, (struct record *it, value pointer, value alignment, value offset), (it, pointer, alignment, offset)) {
    REPORT("a pointer that is assumed to be aligned to %zu bytes is not", alignment);
}

struct use_of_pointer {
    struct place place;
    const struct type *type;
    uint8_t alignment_logarithm;
};

HANDLER(type_mismatch_v1, (struct use_of_pointer *it, value pointer), (it, pointer)) {
    size_t alignment = 1UL << it->alignment_logarithm;
    if (!pointer) REPORT("a null pointer to %s is used; check that it was allocated on this rank", it->type->name);
    else if (pointer % alignment) REPORT("a pointer to %s is not aligned to %zu bytes; copy the value with memcpy", it->type->name, alignment);
    else REPORT("a pointer leads to less memory than a value of type %s needs; check the size", it->type->name);
}

void __ubsan_handle_builtin_unreachable(struct place *place) { __ubsan_report(place, true, "the program has reached code that is declared unreachable"); }
void __ubsan_handle_missing_return(struct place *place) { __ubsan_report(place, true, "a function has ended without returning its value; add a return"); }
