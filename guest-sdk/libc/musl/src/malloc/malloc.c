/* Doug Lea's allocator, from which glibc's descends, so that blocks have the sizes and the spacing
 * that programs meet on Linux. A bad `free` ends the job with its cause. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "syscall.h"

#define WASM_PAGE 65536UL

/* In libmpi. */
_Noreturn void rmpi_libc_fail(int status, const char *message);
void __sys_explain_lack_of_memory(size_t bytes);

static size_t memory_size(void) { return __builtin_wasm_memory_size(0) * WASM_PAGE; }

static void *grow_memory(intptr_t bytes) {
    size_t pages = __builtin_wasm_memory_grow(0, bytes / WASM_PAGE);
    return (void *)(pages == SIZE_MAX ? SIZE_MAX : pages * WASM_PAGE);
}

static int heap_lock;

static void lock(void) {
    if (__sys_has_threads) __sys_lock_word(&heap_lock);
}

static void unlock(void) {
    if (__sys_has_threads) __sys_unlock_word(&heap_lock);
}

#define LOCKED(call) __SYS_LOCKED(&heap_lock, call)

static _Noreturn void fail_on_damage(void) {
    unlock();
    rmpi_libc_fail(134, "the heap is damaged: the program has written outside a block from malloc, or to a freed one");
}

/* Our copy of the source has additions for WASI, which this turns off. */
#define __wasilibc_unmodified_upstream 1
#define USE_DL_PREFIX
#define DLMALLOC_EXPORT static
#define HAVE_MMAP 0
#define MORECORE grow_memory
#define MORECORE_CANNOT_TRIM
#define LACKS_TIME_H
#define NO_MALLOC_STATS 1
#define malloc_getpagesize WASM_PAGE
#define ABORT fail_on_damage()
#include "dlmalloc.h"

extern char __stack_high, __heap_base;

/* Ends the job unless `block` is allocated. */
static mchunkptr checked(void *block) {
    mchunkptr chunk = mem2chunk(block);
    size_t address = (size_t)block, end = memory_size();
    if (address < (size_t)&__stack_high) rmpi_libc_fail(134, "invalid free: the pointer is to the stack, not from malloc");
    if (address < (size_t)&__heap_base) rmpi_libc_fail(134, "invalid free: the pointer is to a global or a constant, not from malloc");
    if (address >= end || !is_aligned(block) || chunksize(chunk) < MIN_CHUNK_SIZE ||
        chunksize(chunk) % MALLOC_ALIGNMENT || chunksize(chunk) > end - address)
        rmpi_libc_fail(134, "invalid free: malloc did not return this pointer, or the program has written past the end of the block before it");
    if (!cinuse(chunk)) rmpi_libc_fail(134, "double free: this block has been freed already");
    if (!next_pinuse(chunk))
        rmpi_libc_fail(134, "invalid free: the program has written past the end of this block, or has freed it already");
    return chunk;
}

static void *explained(void *block, size_t bytes) {
    if (!block) __sys_explain_lack_of_memory(bytes), errno = ENOMEM;
    return block;
}

/* The address sanitizer sets this, to keep the heap out of its shadow memory. */
void (*__libc_before_growth)(size_t bytes);

static void make_room(size_t bytes) {
    if (__libc_before_growth) __libc_before_growth(bytes);
}

void *__libc_malloc(size_t bytes) { return explained(LOCKED((make_room(bytes), dlmalloc(bytes))), bytes); }

void *__libc_memalign(size_t alignment, size_t bytes) {
    return explained(LOCKED((make_room(alignment + bytes), dlmemalign(alignment, bytes))), bytes);
}

void __libc_free(void *block) {
    if (!block) return;
    mchunkptr chunk = checked(block);
    lock();
    size_t header = chunk->head;
    dlfree(block);
    /* A block that is joined to the free one before it keeps its header, and would pass for allocated. */
    if (chunk->head == header) chunk->head &= ~CINUSE_BIT;
    unlock();
}

void *__libc_calloc(size_t count, size_t size) {
    size_t bytes, old_end;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
    char *block = explained(LOCKED((make_room(bytes), old_end = memory_size(), dlmalloc(bytes))), bytes);
    /* New pages are zero already, and take no real memory until they are touched. */
    size_t used_before = (size_t)block < old_end ? old_end - (size_t)block : 0;
    return block ? memset(block, 0, bytes < used_before ? bytes : used_before) : 0;
}

void *__libc_realloc(void *block, size_t bytes) {
    if (!block) return __libc_malloc(bytes);
    if (bytes == 0) return __libc_free(block), NULL;
    mchunkptr chunk = checked(block);
    size_t held = dlmalloc_usable_size(block);
    lock();
    make_room(bytes);
    /* The last block grows where it is if the heap grows first. A copy might not fit beside it. */
    if (bytes > held && next_chunk(chunk) == gm->top && bytes - held >= gm->topsize) dlfree(dlmalloc(bytes - held));
    void *resized = dlrealloc_in_place(block, bytes);
    unlock();
    if (resized) return block;
    void *moved = __libc_malloc(bytes);
    if (moved) memcpy(moved, block, held), __libc_free(block);
    return moved;
}

/* A program may bring an allocator of its own, so the public names are weak. */
weak_alias(__libc_malloc, malloc);
weak_alias(__libc_free, free);
weak_alias(__libc_calloc, calloc);
weak_alias(__libc_realloc, realloc);
weak_alias(__libc_memalign, memalign);
weak_alias(__libc_memalign, aligned_alloc);

/* For the memory that MPI allocates for the program, which the address sanitizer checks too. */
weak_alias(__libc_memalign, __libc_allocate_for_mpi);
weak_alias(__libc_free, __libc_free_for_mpi);

/* For whoever grows the memory without this allocator. */
void __libc_make_room(size_t bytes) { make_room(bytes); }

weak size_t malloc_usable_size(void *block) { return dlmalloc_usable_size(block); }

/* glibc's `struct mallinfo2` has these fields. */
weak struct mallinfo mallinfo2(void) { return LOCKED(dlmallinfo()); }
