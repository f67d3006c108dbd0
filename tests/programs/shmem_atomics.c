// Atomics, locks, waits and tests.
#include "check_shmem.h"

#define INTEGER(T) do { \
    static T cells[2]; \
    T *cell = cells, old = 0, top = (T)(1UL << (8 * sizeof(T) - 1)); \
    shmem_atomic_set(cell, top, next); \
    shmem_atomic_inc(cell, next); \
    shmem_atomic_add(SHMEM_CTX_DEFAULT, cell, 4, next); \
    EQ(shmem_atomic_fetch_inc(cell, next), top + 5); \
    EQ(shmem_atomic_fetch_add(cell, 6, next), top + 6); \
    EQ(shmem_atomic_compare_swap(cell, 12, 1, next), top + 12); \
    EQ(shmem_atomic_compare_swap(cell, top + 12, 10, next), top + 12); \
    shmem_atomic_or(cell, 6, next); \
    shmem_atomic_and(cell, 7, next); \
    shmem_atomic_xor(cell, 3, next); \
    EQ(shmem_atomic_fetch_or(cell, 9, next), 5); \
    EQ(shmem_atomic_fetch_and(cell, 11, next), 13); \
    EQ(shmem_atomic_fetch_xor(cell, 3, next), 9); \
    shmem_atomic_swap_nbi(&old, cell, 2, next); \
    shmem_quiet(); \
    EQ(old, 10); \
    shmem_atomic_compare_swap_nbi(SHMEM_CTX_DEFAULT, &old, cell, 2, 3, next); \
    shmem_quiet(); \
    EQ(old, 2); \
    EQ(shmem_atomic_fetch(cell, next), 3); \
    /* The deprecated names. */ \
    shmem_set(cell, 20, next); \
    shmem_inc(cell, next); \
    shmem_add(cell, 2, next); \
    EQ(shmem_cswap(cell, 23, 30, next), 23); \
    EQ(shmem_finc(cell, next), 30); \
    EQ(shmem_fetch(cell, next), 31); \
    EQ(shmem_g(cell + 1, next), 0); \
} while (0)

#define FLOATING(T) do { \
    static T cell; \
    shmem_atomic_set(&cell, 1.5, next); \
    TRUE(shmem_swap(&cell, -2.25, next) == 1.5 && shmem_atomic_fetch(&cell, next) == -2.25); \
} while (0)

#define COMPARISONS(T) do { \
    static T cell = (T)-1; \
    int negative = (T)-1 < 0; \
    int results[] = {shmem_test(&cell, SHMEM_CMP_EQ, 1), shmem_test(&cell, SHMEM_CMP_NE, 1), \
        shmem_test(&cell, SHMEM_CMP_GT, 1), shmem_test(&cell, SHMEM_CMP_LT, 1), shmem_test(&cell, SHMEM_CMP_GE, cell), \
        shmem_test(&cell, SHMEM_CMP_LE, cell), shmem_test(&cell, SHMEM_CMP_GT, cell), shmem_test(&cell, SHMEM_CMP_LT, cell)}; \
    INTS(results, 0, 1, !negative, negative, 1, 1, 0, 0); \
} while (0)

static void no_update_is_lost(void) {
    enum { ROUNDS = 500 };
    static long long tickets, sum;
    FOR(i, ROUNDS) shmem_atomic_add(&sum, shmem_fadd(&tickets, 1, 0), ranks - 1);
    shmem_barrier_all();
    long long all = ROUNDS * ranks;
    EQ(shmem_g(&sum, ranks - 1), all * (all - 1) / 2);
}

static void locks(void) {
    enum { ROUNDS = 100 };
    static long lock, count;
    FOR(i, ROUNDS) {
        if (i % 4) shmem_set_lock(&lock);
        else while (shmem_test_lock(&lock)) {}
        long counted = shmem_g(&count, ranks - 1) + 1;
        EQ(shmem_test_lock(&lock), 1);
        shmem_p(&count, counted, ranks - 1);
        shmem_clear_lock(&lock);
    }
    shmem_barrier_all();
    EQ(shmem_g(&count, ranks - 1), ROUNDS * ranks);
    EQ(lock, 0);
}

// A token goes round, and each PE polls for it in its own way.
static void polling(int way) {
    static int token;
    if (me != 0) {
        if (way == 1) while (!shmem_test(&token, SHMEM_CMP_EQ, way)) {}
        if (way == 2) while (shmem_g(&token, me) != way) {}
        if (way == 3) while (shmem_atomic_fetch(&token, me) != way) {}
        if (way == 4) shmem_int_wait(&token, 3);
        EQ(token, way);
    }
    if (next != 0) shmem_atomic_set(&token, way, next);
}

static void sets(void) {
    static short cells[4] = {5, 0, 5, 0};
    short values[] = {5, 0, 6, 1};
    int odd[] = {1, 0, 1, 0}, none[] = {1, 1, 1, 1}, seen = 0;
    size_t indices[4];
    EQ(shmem_test_all(cells, 4, NULL, SHMEM_CMP_EQ, 0), 0);
    EQ(shmem_test_all(cells, 4, odd, SHMEM_CMP_EQ, 0), 1);
    EQ(shmem_test_all(cells, 4, none, SHMEM_CMP_EQ, 9), 1);
    EQ(shmem_test_all_vector(cells, 4, NULL, SHMEM_CMP_LE, values), 1);
    EQ(shmem_test_any(cells, 4, odd, SHMEM_CMP_EQ, 5), SIZE_MAX);
    EQ(shmem_test_any_vector(cells, 4, odd, SHMEM_CMP_NE, values), 3);
    EQ(shmem_test_some(cells, 4, indices, NULL, SHMEM_CMP_EQ, 9), 0);
    EQ(shmem_wait_until_some_vector(cells, 4, indices, NULL, SHMEM_CMP_LT, values), 2);
    INTS(indices, 2, 3);
    EQ(shmem_wait_until_any(cells, 4, none, SHMEM_CMP_EQ, 9), SIZE_MAX);
    EQ(shmem_wait_until_some(cells, 0, NULL, NULL, SHMEM_CMP_EQ, 9), 0);
    shmem_wait_until_all(cells, 4, none, SHMEM_CMP_EQ, 9);
    // Each element that is ready comes up in time.
    FOR(i, 100) seen |= 1 << shmem_wait_until_any(cells, 4, NULL, SHMEM_CMP_EQ, 5);
    EQ(seen, 5);

    int *flags = shmem_calloc(ranks, sizeof *flags), *done = calloc(ranks, sizeof *done);
    FOR(pe, ranks) shmem_atomic_set(&flags[me], 1, pe);
    FOR(i, ranks) done[shmem_wait_until_any(flags, ranks, done, SHMEM_CMP_NE, 0)]++;
    FOR(pe, ranks) EQ(done[pe], 1);
    FOR(pe, ranks) shmem_atomic_inc(&flags[me], pe);
    shmem_wait_until_all(flags, ranks, NULL, SHMEM_CMP_EQ, 2);
    FOR(pe, ranks) EQ(flags[pe], 2);
}

int main(void) {
    begin_shmem();
    INTEGER(int); INTEGER(unsigned); INTEGER(long); INTEGER(size_t); INTEGER(int64_t); INTEGER(uint64_t);
    FLOATING(float); FLOATING(double);
    COMPARISONS(short); COMPARISONS(unsigned short); COMPARISONS(int); COMPARISONS(unsigned);
    COMPARISONS(ptrdiff_t); COMPARISONS(size_t); COMPARISONS(int64_t); COMPARISONS(uint64_t);
    RUN(no_update_is_lost());
    RUN(locks());
    FOR(way, 4) RUN(polling(way + 1));
    RUN(sets());
    return end_shmem();
}
