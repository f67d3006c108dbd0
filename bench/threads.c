// Usage: PROGRAM compute|region THREADS
// Prints the seconds for a loop that only computes, or for one empty parallel region. It needs no MPI.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 400, REGIONS = 20000, BATCHES = 5 };

static unsigned long scrambled(unsigned long value) {
    for (int step = 0; step < 100000; step++) value ^= value << 13, value ^= value >> 7, value ^= value << 17;
    return value;
}

static unsigned long compute(void) {
    unsigned long all = 0;
#pragma omp parallel for reduction(^ : all)
    for (int round = 1; round <= ROUNDS; round++) all ^= scrambled(round);
    return all;
}

static unsigned long enter_regions(void) {
    for (int region = 0; region < REGIONS; region++) {
#pragma omp parallel
        __asm__ volatile("");
    }
    return 0;
}

static int ascending(const void *left, const void *right) { return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right); }

int main(int argc, char **argv) {
    int computes = strcmp(argv[1], "compute") == 0, threads = atoi(argv[2]), team = 0;
    unsigned long (*work)(void) = computes ? compute : enter_regions;
    omp_set_num_threads(1);
    unsigned long expected = work();
    omp_set_num_threads(threads);
#pragma omp parallel reduction(+ : team)
    team++;
    // The first batches let a browser finish its own start.
    double seconds[2 * BATCHES];
    for (int batch = 0; batch < 2 * BATCHES; batch++) {
        double began = omp_get_wtime();
        if (work() != expected || team != threads) return fputs("the result is wrong\n", stderr), 1;
        seconds[batch] = (omp_get_wtime() - began) / (computes ? 1 : REGIONS);
    }
    qsort(seconds + BATCHES, BATCHES, sizeof *seconds, ascending);
    printf("%.4g ok\n", seconds[BATCHES + BATCHES / 2]);
}
