// The symmetric heap against a model, while each PE's own allocations grow its memory differently.
#include "check_shmem.h"

static unsigned seed = 1;

static unsigned below(unsigned limit) {
    seed = seed * 1103515245 + 12345;
    return (seed >> 8) % limit;
}

static int holds(const char *block, size_t size, char mark) {
    return size == 0 || (block[0] == mark && !memcmp(block, block + 1, size - 1));
}

static void random_calls(void) {
    enum { SLOTS = 12, LIMIT = 400000 };
    static char marks[LIMIT];
    char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    FOR(step, 300) {
        int slot = below(SLOTS);
        size_t size = 1 + below(below(3) ? 200 : LIMIT), alignment = (size_t)8 << below(16);
        char *block = blocks[slot];
        TRUE(holds(block, sizes[slot], slot + 1));
        if (step % 40 == me) *(volatile char *)malloc(300000) = 0;
        if (block && below(2)) {
            shmem_free(block);
            TRUE(!shmem_addr_accessible(block, next));
            block = NULL, size = 0;
        } else if (block) {
            block = shmem_realloc(block, size);
            TRUE(holds(block, size < sizes[slot] ? size : sizes[slot], slot + 1));
        } else if (below(2)) {
            block = shmem_calloc(size, 1);
            TRUE(holds(block, size, 0));
        } else {
            block = shmem_align(alignment, size);
            EQ((size_t)block % alignment, 0);
        }
        shmem_barrier_all();
        shmem_putmem(block, memset(marks, slot + 1, size), size, next);
        shmem_barrier_all();
        blocks[slot] = block, sizes[slot] = size;
    }
    FOR(slot, SLOTS) {
        TRUE(holds(blocks[slot], sizes[slot], slot + 1));
        shmem_free(blocks[slot]);
    }
}

static void edges(void) {
    static int global;
    int local = 0, *private = malloc(sizeof *private), *block = shmem_malloc_with_hints(4, SHMEM_MALLOC_ATOMICS_REMOTE);
    TRUE(!shmem_malloc(0) && !shmem_calloc(0, 4) && !shmem_align(64, 0));
    TRUE(!shmem_malloc(SIZE_MAX) && !shmem_calloc(SIZE_MAX, SIZE_MAX) && !shmem_realloc(block, SIZE_MAX));
    TRUE(shmem_addr_accessible(block, next) && shmem_addr_accessible(&global, next));
    TRUE(!shmem_addr_accessible(&local, next) && !shmem_addr_accessible(private, next));
    TRUE(!shmem_addr_accessible(block, ranks) && !shmem_pe_accessible(ranks) && shmem_pe_accessible(next));
    TRUE(shmem_ptr(block, me) == block && !shmem_ptr(private, me) && (ranks == 1 || !shmem_ptr(block, next)));
    TRUE(!shmem_realloc(block, 0) && !shmem_addr_accessible(block, me));

    // Freed memory is used again, or these would not fit in 32 bits.
    FOR(i, 500) {
        char *large = shmalloc(20000000 + i);
        TRUE(large);
        shmem_char_p(large + 20000000 + i - 1, 1, next);
        shfree(large);
    }
}

int main(void) {
    begin_shmem();
    RUN(random_calls());
    RUN(edges());
    return end_shmem();
}
