/* Checks the memory that the C library's string and stream functions use, since it is not instrumented.
 * The linker puts these in their place, for the list in toolchain/src/sanitizers.rs. The library's own
 * calls come here too, which covers `printf`, `puts`, `sprintf` and `strdup`. */
#include <stdarg.h>
#include <stdio.h>

#include "address.h"

#define WRAP(result, name, ...) \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

static void reads(const void *start, size_t size) { __asan_check(start, size, LOAD, 0); }
static void writes(const void *start, size_t size) { __asan_check(start, size, STORE, 0); }

WRAP(size_t, strlen, const char *text) {
    size_t length = __real_strlen(text);
    return reads(text, length + 1), length;
}

WRAP(size_t, strnlen, const char *text, size_t most) {
    size_t length = __real_strnlen(text, most);
    return reads(text, length + (length < most)), length;
}

WRAP(char *, strcpy, char *to, const char *from) { return writes(to, __wrap_strlen(from) + 1), __real_strcpy(to, from); }
WRAP(char *, stpcpy, char *to, const char *from) { return writes(to, __wrap_strlen(from) + 1), __real_stpcpy(to, from); }
WRAP(char *, strcat, char *to, const char *from) { return __wrap_strcpy(to + __wrap_strlen(to), from), to; }

WRAP(char *, strncpy, char *to, const char *from, size_t size) {
    __wrap_strnlen(from, size);
    return writes(to, size), __real_strncpy(to, from, size);
}

WRAP(char *, strncat, char *to, const char *from, size_t most) {
    return writes(to + __wrap_strlen(to), __wrap_strnlen(from, most) + 1), __real_strncat(to, from, most);
}

WRAP(int, strncmp, const char *one, const char *other, size_t most) {
    size_t same = 0;
    while (same < most && one[same] && one[same] == other[same]) same++;
    reads(one, same + (same < most)), reads(other, same + (same < most));
    return __real_strncmp(one, other, most);
}

WRAP(int, strcmp, const char *one, const char *other) { return __wrap_strncmp(one, other, SIZE_MAX); }

WRAP(int, vsnprintf, char *to, size_t size, const char *format, va_list arguments) {
    int length = __real_vsnprintf(to, size, format, arguments);
    if (length >= 0) writes(to, (size_t)length < size ? length + 1 : size);
    return length;
}

WRAP(char *, fgets, char *to, int size, FILE *stream) {
    char *line = __real_fgets(to, size, stream);
    if (line) writes(line, __real_strlen(line) + 1);
    return line;
}

WRAP(size_t, fread, void *to, size_t size, size_t count, FILE *stream) {
    size_t done = __real_fread(to, size, count, stream);
    return writes(to, size * done), done;
}

WRAP(size_t, fwrite, const void *from, size_t size, size_t count, FILE *stream) {
    return reads(from, size * count), __real_fwrite(from, size, count, stream);
}
