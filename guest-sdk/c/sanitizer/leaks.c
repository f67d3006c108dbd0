/* Finds the blocks that no global leads to when the program has ended.
 *
 * Variables that WebAssembly keeps outside the memory cannot be searched. So this is done only once `main`
 * has returned, and not in a program with threads. */
#include <stdlib.h>

#include "address.h"

extern char __global_base, __data_end;

static bool has_main_returned;
/* The headers of the live blocks by address, and those reachable ones that are yet to be searched. */
static uint32_t *blocks, *unsearched;
static size_t block_count, unsearched_count;

static int by_address(const void *one, const void *other) {
    return (*(const uint32_t *)one > *(const uint32_t *)other) - (*(const uint32_t *)one < *(const uint32_t *)other);
}

static int by_site(const void *one, const void *other) {
    return by_address(&header_at(*(const uint32_t *)one)->allocation_site, &header_at(*(const uint32_t *)other)->allocation_site);
}

/* A pointer into a block counts too. */
static void search(uintptr_t start, uintptr_t end) {
    for (const uintptr_t *word = (const uintptr_t *)round_up(start, 8); (uintptr_t)(word + 1) <= end; word++) {
        if (*word >> 32 || *word <= blocks[0]) continue;
        size_t low = 0, high = block_count;
        while (high - low > 1) *(blocks[(low + high) / 2] < *word ? &low : &high) = (low + high) / 2;
        struct header *header = header_at(blocks[low]);
        if (!header->is_reachable && *word - (uintptr_t)(header + 1) <= header->size)
            header->is_reachable = true, unsearched[unsearched_count++] = blocks[low];
    }
}

static void report_leaks(void) {
    if (!has_main_returned || __sys_has_threads || !__asan_live_blocks) return;
    for (uint32_t block = __asan_live_blocks; block; block = header_at(block)->next) block_count++;
    if (!(blocks = __libc_malloc(2 * block_count * sizeof *blocks))) return;
    unsearched = blocks;
    for (uint32_t block = __asan_live_blocks; block; block = header_at(block)->next) *unsearched++ = block;
    qsort(blocks, block_count, sizeof *blocks, by_address);

    search((uintptr_t)&__global_base, (uintptr_t)&__data_end);
    while (unsearched_count) {
        struct header *header = header_at(unsearched[--unsearched_count]);
        search((uintptr_t)(header + 1), (uintptr_t)(header + 1) + header->size);
    }

    qsort(blocks, block_count, sizeof *blocks, by_site);
    for (size_t at = 0; at < block_count;) {
        uint32_t site = header_at(blocks[at])->allocation_site, count = 0, bytes = 0;
        for (; at < block_count && header_at(blocks[at])->allocation_site == site; at++)
            if (!header_at(blocks[at])->is_reachable) count++, bytes += header_at(blocks[at])->size;
        /* Those without a site are the libraries' own. */
        if (count && site) __host_report_leak(site, count, bytes);
    }
}

/* It is registered first, and so runs after the destructors. */
__attribute__((constructor(101))) static void report_leaks_at_exit(void) {
    __asan_init();
    atexit(report_leaks);
}

int __real___main_void(void);

int __wrap___main_void(void) {
    int status = __real___main_void();
    has_main_returned = true;
    return status;
}
