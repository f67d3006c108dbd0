// Any number of small accesses fit in one epoch, keep their order, and take a bounded memory.
#include "check.h"

enum { ACCESSES = 200000, BINS = 100 };

int main(void) {
    static int ones[BINS], numbers[BINS], got[BINS];
    int *bins;
    MPI_Win win;
    begin();
    MPI_Win_allocate(2 * BINS * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &bins, &win);
    FOR(i, BINS) bins[i] = bins[BINS + i] = 0, ones[i] = 1, numbers[i] = i;
    MPI_Win_fence(0, win);
    FOR(i, ACCESSES) MPI_Accumulate(ones + i % BINS, 1, MPI_INT, next, i % BINS, 1, MPI_INT, MPI_SUM, win);
    FOR(i, BINS) MPI_Accumulate(numbers + i, 1, MPI_INT, next, BINS, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_fence(0, win);
    EQ(bins[BINS], BINS - 1);
    FOR(i, BINS) MPI_Get(got + i, 1, MPI_INT, previous, i, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    FOR(i, BINS) EQ(got[i], ACCESSES / BINS);
    MPI_Win_free(&win);
    return end();
}
