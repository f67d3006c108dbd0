/* The runtime of -fsanitize=address. Clang checks each load and store against the shadow memory, which has
 * one mark for each granule of 8 bytes. The runtime keeps the marks, and the host explains a failed check. */
#include "host.h"

enum { GRANULE = 8 };
#define PAGE 65536UL

/* 0 to 7 say how many of a granule's bytes are valid, where 0 stands for all. Clang writes the marks of
 * the stack itself. engine/src/debug/sanitizer/shadow.rs has the same list. */
enum mark {
    HEAP_LEFT = 0xfa,
    HEAP_RIGHT = 0xfb,
    UNUSED_CAPACITY = 0xfc,
    FREED = 0xfd,
    OUT_OF_SCOPE = 0xf8,
    GLOBAL = 0xf9,
    ALLOCA_LEFT = 0xca,
    ALLOCA_RIGHT = 0xcb,
    /* The host adds these to a valid granule that MPI is using, with the accesses that it must see. */
    WATCHED = 0x80,
    WATCHED_LOADS = 0x08,
    WATCHED_STORES = 0x10,
};

/* It lies just before a block from `malloc` or `alloca`. The host reads the first three fields. */
struct header {
    uint32_t size, allocation_site, release_site;
    /* What the C library's allocator has returned. */
    uint32_t chunk;
    /* The neighbours among the live blocks, or the next one in the quarantine. */
    uint32_t next, previous;
    uint32_t is_reachable, unused;
};

extern uintptr_t __asan_shadow_memory_dynamic_address;

static inline size_t memory_size(void) { return __builtin_wasm_memory_size(0) * PAGE; }
static inline uint8_t *mark_of(uintptr_t address) { return (uint8_t *)(__asan_shadow_memory_dynamic_address + address / GRANULE); }
static inline bool is_watched(uint8_t mark) { return (mark & ~(WATCHED_LOADS | WATCHED_STORES | 7)) == WATCHED; }
static inline uintptr_t round_up(uintptr_t value, uintptr_t unit) { return (value + unit - 1) & -unit; }
static inline struct header *header_at(uint32_t address) { return (struct header *)(uintptr_t)address; }

/* In shadow.c. All ranges start on a granule. */
void __asan_init(void);
void __asan_mark(uintptr_t start, uintptr_t end, uint8_t mark);
/* Marks `size` bytes as valid, and the rest up to `end` with `mark`. */
void __asan_mark_object(uintptr_t start, size_t size, uintptr_t end, uint8_t mark);

/* In checks.c. Ends the job unless the program may use these bytes so. */
void __asan_check(const void *start, size_t size, enum memory_use what, uint32_t site);

/* In heap.c. */
extern uint32_t __asan_live_blocks;

/* In the C library. */
void *__libc_malloc(size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *block);
extern void (*__libc_before_growth)(size_t bytes);
extern int __sys_has_threads;
void __sys_lock_word(int *word);
void __sys_unlock_word(int *word);
_Noreturn void rmpi_libc_fail(int status, const char *message);
