// Messages and collectives.
#include "harness.h"

// A round trip between ranks 0 and 1.
static void ping_pong(long round) {
    if (rank == 0) {
        stamp(round);
        MPI_Send(out, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(in, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(in, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    require_stamp(round);
}

static void check_ping_pong(void) { require_middle(1); }

// The same in bytes, between addresses that agree in no alignment.
static void unaligned(long round) {
    int bytes = (count - 1) * sizeof(double);
    char *from = (char *)out + 1, *to = (char *)in + (rank ? 6 : 3);
    if (rank == 0) {
        from[0] = from[bytes - 1] = round;
        MPI_Send(from, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(to, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(to, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    require(to[0] == (char)round && to[bytes - 1] == (char)round);
}

static void check_unaligned(void) {
    require(rank == 1 || !memcmp((char *)in + 3, (char *)out + 1, (count - 1) * sizeof(double)));
}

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

static void allreduce(long round) {
    stamp(round + rank);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    require_stamp((double)size * round + size * (size - 1) / 2);
}

static void check_allreduce(void) { require_middle(size); }

const struct operation operations[] = {
    {"ping-pong", ping_pong, check_ping_pong},
    {"unaligned", unaligned, check_unaligned},
    {"barrier", barrier, check_barrier},
    {"allreduce", allreduce, check_allreduce},
    {0},
};
