/* `malloc` and its kin, with marked bytes on both sides of each block. A freed block stays in a
 * quarantine for a while, so that a use of it is noticed. */
#include <string.h>

#include "address.h"

/* A program may bring an allocator of its own. */
#define WEAK __attribute__((weak))

enum { QUARANTINE_BYTES = 8 << 20, LEAST_PADDING = 64, MOST_PADDING = 4096 };

extern char __heap_base;

uint32_t __asan_live_blocks;
static uint32_t oldest_freed, newest_freed;
static size_t freed_bytes;
static int heap_lock;

static void lock(void) {
    if (__sys_has_threads) __sys_lock_word(&heap_lock);
}

static void unlock(void) {
    if (__sys_has_threads) __sys_unlock_word(&heap_lock);
}

static size_t padded(size_t size) {
    return round_up(size + LEAST_PADDING + (size / 8 < MOST_PADDING ? size / 8 : MOST_PADDING), GRANULE);
}

static uintptr_t end_of(struct header *header) { return (uintptr_t)(header + 1) + padded(header->size); }

/* Gives the oldest freed blocks back, but not `kept`. */
static void shrink_quarantine(uint32_t kept) {
    while (freed_bytes > QUARANTINE_BYTES && oldest_freed != kept) {
        struct header *header = header_at(oldest_freed);
        oldest_freed = header->next, freed_bytes -= end_of(header) - header->chunk;
        __asan_mark(header->chunk, end_of(header), 0);
        __libc_free(header_at(header->chunk));
    }
}

static void *allocate(size_t alignment, size_t size, uint32_t site) {
    __asan_init();
    lock(), shrink_quarantine(0), unlock();
    size_t before = sizeof(struct header);
    while (before < alignment && before < 1UL << 32) before *= 2;
    char *chunk = __libc_memalign(alignment, size >> 32 ? size : before + padded(size));
    if (!chunk) return NULL;
    struct header *header = (struct header *)(chunk + before) - 1;
    *header = (struct header){.size = size, .allocation_site = site, .chunk = (uintptr_t)chunk};
    __asan_mark((uintptr_t)chunk, (uintptr_t)(header + 1), HEAP_LEFT);
    __asan_mark_object((uintptr_t)(header + 1), size, end_of(header), HEAP_RIGHT);
    lock();
    if ((header->next = __asan_live_blocks)) header_at(header->next)->previous = (uintptr_t)header;
    __asan_live_blocks = (uintptr_t)header;
    unlock();
    return header + 1;
}

/* Ends the job unless the block may be freed. */
static struct header *checked(void *block, uint32_t site) {
    uintptr_t start = (uintptr_t)block;
    /* The C library has words for the stack and for globals. */
    if (start < (uintptr_t)&__heap_base || start >= memory_size()) __libc_free(block);
    if (start % GRANULE || *mark_of(start - 1) != HEAP_LEFT || *mark_of(start) == HEAP_LEFT)
        rmpi_libc_fail(134, "invalid free: malloc did not return this pointer, which may have been moved since");
    struct header *header = (struct header *)block - 1;
    __asan_check(block, *mark_of(start) == FREED ? 1 : header->size, FREE, site);
    return header;
}

static void release(struct header *header, uint32_t site) {
    uintptr_t start = (uintptr_t)(header + 1);
    __asan_mark(start, start + (header->size ? header->size : 1), FREED);
    lock();
    if (header->next) header_at(header->next)->previous = header->previous;
    *(header->previous ? &header_at(header->previous)->next : &__asan_live_blocks) = header->next;
    header->next = 0, header->release_site = site;
    *(oldest_freed ? &header_at(newest_freed)->next : &oldest_freed) = (uintptr_t)header;
    newest_freed = (uintptr_t)header, freed_bytes += end_of(header) - header->chunk;
    shrink_quarantine(newest_freed);
    unlock();
}

WEAK void *malloc(size_t size) { return allocate(0, size, take_site()); }
WEAK void *memalign(size_t alignment, size_t size) { return allocate(alignment, size, take_site()); }
WEAK void *aligned_alloc(size_t alignment, size_t size) { return allocate(alignment, size, take_site()); }
WEAK size_t malloc_usable_size(void *block) { return block ? ((struct header *)block)[-1].size : 0; }

WEAK void *calloc(size_t count, size_t each) {
    size_t size;
    if (__builtin_mul_overflow(count, each, &size)) size = SIZE_MAX;
    void *block = allocate(0, size, take_site());
    return block ? memset(block, 0, size) : NULL;
}

WEAK void free(void *block) {
    uint32_t site = take_site();
    if (block) release(checked(block, site), site);
}

/* It always moves the block, so that a stale pointer is noticed. */
WEAK void *realloc(void *block, size_t size) {
    uint32_t site = take_site();
    if (!block) return allocate(0, size, site);
    struct header *header = checked(block, site);
    void *moved = size ? allocate(0, size, site ? site : header->allocation_site) : NULL;
    if (moved) memcpy(moved, block, size < header->size ? size : header->size);
    if (moved || !size) release(header, site);
    return moved;
}

/* For `MPI_Alloc_mem` and `MPI_Win_allocate`. The site is left for the MPI call. */
void *__libc_allocate_for_mpi(size_t alignment, size_t size) { return allocate(alignment, size, CALL_SITE); }
void __libc_free_for_mpi(void *block) {
    if (block) release(checked(block, CALL_SITE), CALL_SITE);
}
