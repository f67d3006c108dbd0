/* `memcpy`, `memmove` and `memset` by WebAssembly's bulk instructions. Those call into the runtime,
 * so a loop is faster for the few bytes that stdio usually moves. */
#include <string.h>

#define FEW 16

weak void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
    if (bytes > FEW) return __builtin_memcpy(to, from, bytes);
    for (size_t at = 0; at < bytes; at++) ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

weak void *memmove(void *to, const void *from, size_t bytes) { return __builtin_memmove(to, from, bytes); }

weak void *memset(void *to, int byte, size_t bytes) {
    if (bytes > FEW) return __builtin_memset(to, byte, bytes);
    for (size_t at = 0; at < bytes; at++) ((char *)to)[at] = byte;
    return to;
}
