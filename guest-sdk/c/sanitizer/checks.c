/* What clang calls when a load or a store meets a mark, and the checks of whole ranges. */
#include <string.h>

#include "address.h"

/* Whether the bytes of a granule up to `last` may be used without asking the host. */
static inline bool allows(uint8_t mark, size_t last, enum memory_use what) {
    uint8_t watched = what == LOAD ? WATCHED_LOADS : what == STORE ? WATCHED_STORES : WATCHED;
    return (mark < GRANULE || (is_watched(mark) && !(mark & watched))) && (mark % GRANULE == 0 || last < mark % GRANULE);
}

/* The same for a range that is not empty, and lies within the memory. */
static inline bool allows_range(uintptr_t start, uintptr_t end, enum memory_use what) {
    const uint8_t *mark = mark_of(start), *last = mark_of(end - 1);
    for (uint64_t words[4]; mark < last; mark++) {
        while (last - mark > 32 && (__builtin_memcpy(words, mark, 32), !(words[0] | words[1] | words[2] | words[3]))) mark += 32;
        while (last - mark > 8 && (__builtin_memcpy(words, mark, 8), !words[0])) mark += 8;
        if (!allows(*mark, GRANULE - 1, what)) return false;
    }
    return allows(*last, (end - 1) % GRANULE, what);
}

void __asan_check(const void *pointer, size_t size, enum memory_use what, uint32_t site) {
    uintptr_t start = (uintptr_t)pointer, end = start + size, limit = memory_size();
    /* An access that starts outside the memory traps by itself. */
    if (!size || start >= limit || !__asan_shadow_memory_dynamic_address) return;
    if (size > limit - start) end = limit;
    if (!allows_range(start, end, what)) __host_examine(start, end - start, what, site);
}

/* Whether a loop may skip the checks of accesses at `first`, at `last`, and at equal `steps` between them.
 * toolchain/src/loop_versioning makes the calls. */
static inline bool allows_loop(uintptr_t first, uintptr_t last, size_t steps, size_t size, enum memory_use what) {
    uintptr_t low = first < last ? first : last, high = first < last ? last : first;
    if (high > memory_size() - size || !__asan_shadow_memory_dynamic_address) return false;
    if (high - low <= steps * 16 * GRANULE) return allows_range(low, high + size, what);
    for (size_t stride = (high - low) / steps; low <= high; low += stride)
        if (!allows_range(low, low + size, what)) return false;
    return true;
}

bool __asan_allows_loads(uintptr_t first, uintptr_t last, size_t steps, size_t size) { return allows_loop(first, last, steps, size, LOAD); }
bool __asan_allows_stores(uintptr_t first, uintptr_t last, size_t steps, size_t size) { return allows_loop(first, last, steps, size, STORE); }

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
