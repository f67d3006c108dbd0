/* Places the shadow memory, and marks globals, the stack and the unused part of a vector in it.
 *
 * The shadow of all 4 GiB takes 512 MiB, which most programs should not need. So the heap's first 64 MiB
 * lie within that range, where the marks of addresses that do not exist yet would be. When the heap
 * outgrows those, it goes on past the range. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>

#include "address.h"

#define WHOLE_SHADOW ((1UL << 32) / GRANULE)
#define FIRST_HEAP_END (WHOLE_SHADOW / GRANULE)

uintptr_t __asan_shadow_memory_dynamic_address;
#define SHADOW __asan_shadow_memory_dynamic_address

static void grow_to(size_t size) {
    if (size > memory_size() && __builtin_wasm_memory_grow(0, round_up(size - memory_size(), PAGE) / PAGE) == SIZE_MAX)
        rmpi_libc_fail(134, "-fsanitize=address needs more memory: 10 MiB to start, and 512 MiB once the heap passes 50 MiB; raise --max-memory");
}

static void before_growth(size_t bytes) {
    /* The allocator rounds up, and adds its own records. A request that cannot succeed needs no shadow. */
    if (bytes < 1UL << 32 && memory_size() + bytes + 4 * PAGE > SHADOW + FIRST_HEAP_END) grow_to(SHADOW + WHOLE_SHADOW);
}

void __asan_init(void) {
    if (SHADOW) return;
    SHADOW = memory_size();
    grow_to(SHADOW + (SHADOW + FIRST_HEAP_END) / GRANULE);
    __libc_before_growth = before_growth;
    __host_enable_shadow(SHADOW);
}

void __asan_mark(uintptr_t start, uintptr_t end, uint8_t mark) {
    if (start < end) memset(mark_of(start), mark, round_up(end - start, GRANULE) / GRANULE);
}

void __asan_mark_object(uintptr_t start, size_t size, uintptr_t end, uint8_t mark) {
    __asan_mark(start, start + size, 0);
    if (size % GRANULE) *mark_of(start + size) = size % GRANULE;
    __asan_mark(start + round_up(size, GRANULE), end, mark);
}

struct global {
    uintptr_t start, size, padded_size, others[5];
};

void __asan_register_globals(struct global *all, size_t count) {
    for (struct global *it = all; it < all + count; it++) __asan_mark_object(it->start, it->size, it->start + it->padded_size, GLOBAL);
    __host_add_globals((uintptr_t)all, count);
}

/* A module is never unloaded, so its globals stay. The order of their initialisation is not checked. */
void __asan_unregister_globals(struct global *all, size_t count) {}
void __asan_before_dynamic_init(const char *file) {}
void __asan_after_dynamic_init(void) {}

#define SET_SHADOW(mark) \
    void __asan_set_shadow_##mark(void *first, size_t count) { memset(first, 0x##mark, count); }
SET_SHADOW(00) SET_SHADOW(01) SET_SHADOW(02) SET_SHADOW(03) SET_SHADOW(04) SET_SHADOW(05) SET_SHADOW(06) SET_SHADOW(07)
SET_SHADOW(f1) SET_SHADOW(f2) SET_SHADOW(f3) SET_SHADOW(f5) SET_SHADOW(f8)

void __asan_poison_stack_memory(uintptr_t start, size_t size) { __asan_mark(start, start + size, OUT_OF_SCOPE); }
void __asan_unpoison_stack_memory(uintptr_t start, size_t size) { __asan_mark_object(start, size, 0, 0); }

/* Clang leaves 32 bytes free before the array, and 32 after it once that is rounded up to 32. */
void __asan_alloca_poison(uintptr_t start, size_t size) {
    struct header *header = (struct header *)start - 1;
    *header = (struct header){.size = size, .allocation_site = take_site()};
    __asan_mark((uintptr_t)header, start, ALLOCA_LEFT);
    __asan_mark_object(start, size, start + round_up(size, sizeof *header) + sizeof *header, ALLOCA_RIGHT);
}

void __asan_allocas_unpoison(uintptr_t start, uintptr_t end) {
    if (start) __asan_mark(start, end & -GRANULE, 0);
}

/* Frames that are left by `longjmp` or an exception do not clear their marks. Which those are is not
 * known, so the live ones lose theirs too. */
void __asan_handle_no_return(void) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) || pthread_attr_getstack(&attributes, &bottom, &size)) return;
    for (uint8_t *mark = mark_of((uintptr_t)&attributes); mark < mark_of((uintptr_t)bottom + size); mark++)
        if (*mark && !is_watched(*mark)) *mark = 0;
}

/* The libraries are not instrumented, and throw or end a thread without saying so. */
int __real__Unwind_RaiseException(void *exception);
_Noreturn void __real_pthread_exit(void *result);

int __wrap__Unwind_RaiseException(void *exception) {
    __asan_handle_no_return();
    return __real__Unwind_RaiseException(exception);
}

_Noreturn void __wrap_pthread_exit(void *result) {
    __asan_handle_no_return();
    __real_pthread_exit(result);
}

/* The elements of a vector now end at `used`, and no longer at `was_used`. */
void __sanitizer_annotate_contiguous_container(uintptr_t start, uintptr_t end, uintptr_t was_used, uintptr_t used) {
    /* Another allocator may have put other objects into the same granules. */
    if (start == end || start % GRANULE || *mark_of(start - 1) != HEAP_LEFT || start + header_at(start)[-1].size != end) return;
    if (used < was_used) __asan_check((void *)used, was_used - used, FREE, CALL_SITE);
    uintptr_t from = was_used < used ? was_used : used, to = was_used < used ? used : was_used;
    for (uintptr_t granule = from & -GRANULE; granule < to; granule += GRANULE) {
        uint8_t *mark = mark_of(granule), watch = is_watched(*mark) ? *mark & ~7 : 0;
        *mark = granule >= used ? UNUSED_CAPACITY : watch | (used - granule < GRANULE ? used - granule : 0);
    }
}

/* Of a deque, only the blocks as a whole are checked. */
void __sanitizer_annotate_double_ended_contiguous_container(void *start, void *end, void *old_first, void *old_last, void *first, void *last) {}
