// Puts and gets in every form, on static data and on the heap.
#include "check_shmem.h"

#define TYPED(T) do { \
    static T cells[8]; \
    T out[3] = {me % 50, 2, 3}, in[4] = {9, 9, 9, 9}; \
    shmem_put(cells, out, 3, next); \
    shmem_p(SHMEM_CTX_DEFAULT, &cells[4], 7, next); \
    shmem_iput(&cells[5], out, 2, 2, 2, next); \
    shmem_barrier_all(); \
    INTS(cells, previous % 50, 2, 3, 0, 7, previous % 50, 0, 3); \
    shmem_get(SHMEM_CTX_DEFAULT, in, cells, 3, next); \
    INTS(in, me % 50, 2, 3, 9); \
    shmem_iget(in, &cells[1], 3, 3, 2, next); \
    INTS(in, 2, 2, 3, 7); \
    EQ(shmem_g((const T *)&cells[7], next), 3); \
} while (0)

#define SIZED(bits) do { \
    enum { SIZE = bits / 8 }; \
    static char cells[3 * SIZE + 1]; \
    char out[2 * SIZE], in[2 * SIZE] = {0}; \
    FOR(i, 2 * SIZE) out[i] = i + 1; \
    shmem_iput##bits(cells, out, 2, 1, 2, next); \
    shmem_barrier_all(); \
    TRUE(!memcmp(cells, out, SIZE) && !cells[SIZE] && !memcmp(cells + 2 * SIZE, out + SIZE, SIZE) && !cells[3 * SIZE]); \
    shmem_get##bits(in, cells + 2 * SIZE, 1, previous); \
    TRUE(!memcmp(in, out + SIZE, SIZE) && !in[SIZE]); \
} while (0)

static void lengths(int count) {
    int *cells = shmem_malloc((count + 1) * sizeof *cells), *out = series(count, me), *in = blank(count);
    cells[count] = GUARD;
    shmem_putmem(cells, out, count * sizeof *out, next);
    // A blocking put is done with its source.
    memset(out, 0, count * sizeof *out);
    shmem_barrier_all();
    FOR(i, count) EQ(cells[i], previous + i);
    shmem_int_get_nbi(in, cells, count, next);
    shmem_quiet();
    SERIES(in, count, me);
    shmem_barrier_all();
    shmem_put32_nbi(cells, out, count, next);
    shmem_barrier_all();
    FOR(i, count) EQ(cells[i], 0);
    EQ(cells[count], GUARD);
    shmem_free(cells);
    free(out);
}

// Data is in place by the time that its signal, or a flag behind a fence, is.
static void ordering(void) {
    enum { ROUNDS = 30, COUNT = 5000 };
    static int cells[COUNT], answered, flag;
    static uint64_t signal;
    FOR(round, ROUNDS) {
        int *out = series(COUNT, round);
        if (round % 3 == 0) shmem_put_signal(cells, out, COUNT, &signal, 1ull << 40, SHMEM_SIGNAL_ADD, next);
        if (round % 3 == 1) shmem_putmem_signal_nbi(cells, out, sizeof cells, &signal, round, SHMEM_SIGNAL_SET, next);
        if (round % 3 == 2) {
            shmem_put_nbi(cells, out, COUNT, next);
            shmem_fence();
            shmem_p(&flag, round, next);
            shmem_wait_until(&flag, SHMEM_CMP_EQ, round);
        } else {
            uint64_t want = round % 3 ? round : (1ull << 40) + (round ? round - 2 : 0);
            EQ(shmem_signal_wait_until(&signal, round % 3 ? SHMEM_CMP_LT : SHMEM_CMP_GE, 1ull << 40), want);
            EQ(shmem_signal_fetch(&signal), want);
        }
        FOR(i, COUNT) EQ(cells[i], round + i);
        shmem_atomic_inc(&answered, previous);
        shmem_wait_until(&answered, SHMEM_CMP_GT, round);
        shmem_quiet();
        free(out);
    }
}

int main(void) {
    begin_shmem();
    TYPED(char); TYPED(signed char); TYPED(unsigned char); TYPED(short); TYPED(unsigned short);
    TYPED(int); TYPED(unsigned); TYPED(long); TYPED(size_t); TYPED(int64_t); TYPED(uint64_t);
    TYPED(float); TYPED(double); TYPED(long double);
    SIZED(8); SIZED(16); SIZED(32); SIZED(64); SIZED(128);
    FOR(i, LENGTH(COUNTS)) RUN(lengths(COUNTS[i]));
    RUN(ordering());
    shmem_putmem(NULL, NULL, 0, next);
    shmem_int_iget(NULL, NULL, 2, 2, 0, next);
    return end_shmem();
}
