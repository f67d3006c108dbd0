/* What clang calls when a load or a store meets a mark, and the checks of whole ranges. */
#include <string.h>

#include "address.h"

/* Whether the bytes of a granule up to `last` may be used without asking the host. */
static inline bool allows(uint8_t mark, size_t last, enum memory_use what) {
    uint8_t watched = what == LOAD ? WATCHED_LOADS : what == STORE ? WATCHED_STORES : WATCHED;
    return (mark < GRANULE || (is_watched(mark) && !(mark & watched))) && (mark % GRANULE == 0 || last < mark % GRANULE);
}

void __asan_check(const void *pointer, size_t size, enum memory_use what, uint32_t site) {
    uintptr_t start = (uintptr_t)pointer, end = start + size, limit = __builtin_wasm_memory_size(0) * 65536;
    /* An access that starts outside the memory traps by itself. */
    if (!size || start >= limit || !__asan_shadow_memory_dynamic_address) return;
    if (size > limit - start) end = limit;
    const uint8_t *mark = mark_of(start), *last = mark_of(end - 1);
    for (uint64_t eight; mark < last; mark++) {
        while (last - mark > 8 && (__builtin_memcpy(&eight, mark, 8), !eight)) mark += 8;
        if (!allows(*mark, GRANULE - 1, what)) break;
    }
    if (mark < last || !allows(*last, (end - 1) % GRANULE, what)) __host_examine(start, end - start, what, site);
}

/* A very long function calls the second form for each access, in place of a check of its own. */
#define CHECKS(name, what, size) \
    void __asan_report_##name##size##_noabort(void *start) { __asan_check(start, size, what, take_site()); } \
    void __asan_##name##size##_noabort(void *start) { __asan_check(start, size, what, 0); }
#define CHECKS_OF_ALL_SIZES(name, what) \
    CHECKS(name, what, 1) CHECKS(name, what, 2) CHECKS(name, what, 4) CHECKS(name, what, 8) CHECKS(name, what, 16) \
    void __asan_##name##N_noabort(void *start, size_t size) { __asan_check(start, size, what, 0); } \
    /* An access of another size is checked at its first and its last byte, and `byte` may be either. */ \
    void __asan_report_##name##_n_noabort(void *byte, size_t size) { __asan_check(byte, 1, what, take_site()); }

CHECKS_OF_ALL_SIZES(load, LOAD)
CHECKS_OF_ALL_SIZES(store, STORE)

/* These leave the site, since the C++ library calls them on its way to an allocation. */
void *__asan_memmove(void *to, const void *from, size_t size) {
    uint32_t site = CALL_SITE;
    __asan_check(from, size, LOAD, site);
    __asan_check(to, size, STORE, site);
    return memmove(to, from, size);
}

void *__asan_memcpy(void *to, const void *from, size_t size) __attribute__((alias("__asan_memmove")));

void *__asan_memset(void *to, int byte, size_t size) {
    __asan_check(to, size, STORE, CALL_SITE);
    return memset(to, byte, size);
}
