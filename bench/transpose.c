// Exchanges blocks of n numbers among all ranks, `steps` times, as the transpose of a distributed matrix does.
#include "application.h"

static int solve(int n, int steps) {
    double *blocks = malloc(sizeof(double) * n * size), *received = malloc(sizeof(double) * n * size);
    int right = 1;
    for (int step = 0; step < steps; step++) {
        for (int peer = 0; peer < size; peer++) blocks[peer * n] = rank * size + peer + step;
        MPI_Alltoall(blocks, n, MPI_DOUBLE, received, n, MPI_DOUBLE, MPI_COMM_WORLD);
        for (int peer = 0; peer < size; peer++) right &= received[peer * n] == peer * size + rank + step;
    }
    free(blocks), free(received);
    return right;
}
