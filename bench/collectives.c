// Collectives on all ranks. The bytes are those of one rank's block.
#include "harness.h"

static void barrier(long round) {
    (void)round;
    MPI_Barrier(MPI_COMM_WORLD);
}

// No rank gets through before the last one has arrived, 20 ms late.
static void check_barrier(void) {
    double began = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    for (double left = MPI_Wtime(); rank == size - 1 && MPI_Wtime() < left + 0.02;) {}
    MPI_Barrier(MPI_COMM_WORLD);
    require(MPI_Wtime() - began >= 0.02);
}

// The root moves on each round, so that it cannot run ahead of the others.
static void bcast(long round) {
    int root = round % size;
    double *data = rank == root ? out : in;
    stamp(out, round);
    MPI_Bcast(data, count, MPI_DOUBLE, root, MPI_COMM_WORLD);
    require_stamp(data, round);
}

static void check_bcast(void) { require_middle(in, 0, 1); }

static void allreduce(long round) {
    stamp(out, round + rank);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    require_stamp(in, (double)size * round + size * (size - 1) / 2);
}

static void check_allreduce(void) { require_middle(in, 0, size); }

static void allgather(long round) {
    stamp(out, round + rank);
    MPI_Allgather(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++) require_stamp(in + peer * count, round + peer);
}

static void check_allgather(void) {
    for (int peer = 0; peer < size; peer++) require_middle(in + peer * count, 0, 1);
}

static void alltoall(long round) {
    for (int peer = 0; peer < size; peer++) stamp(out + peer * count, round + size * rank + peer);
    MPI_Alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++) require_stamp(in + peer * count, round + size * peer + rank);
}

static void check_alltoall(void) {
    for (int peer = 0; peer < size; peer++) require_middle(in + peer * count, rank * count, 1);
}

const struct operation operations[] = {
    {"barrier", barrier, check_barrier},
    {"bcast", bcast, check_bcast},
    {"allreduce", allreduce, check_allreduce},
    {"allgather", allgather, check_allgather, .is_wide = 1},
    {"alltoall", alltoall, check_alltoall, .is_wide = 1},
    {0},
};
