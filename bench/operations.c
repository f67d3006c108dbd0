// Usage: operations NAME BYTES
// Repeats one operation, checks the data that it delivers, and prints the seconds that one takes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A batch doubles until it lasts this long. The shorter ones before it are the warm-up.
#define BATCH_SECONDS 0.15

static int rank, size, count;
static double *out, *in;

static void require(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d got wrong data\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Each round changes and checks both ends of the data. What lies between is checked after the last.
static void stamp(double value) { out[0] = out[count - 1] = value; }

static void require_stamp(double value) { require(in[0] == value && in[count - 1] == value); }

static void require_middle(double factor) {
    for (int i = 1; i < count - 1; i++) require(in[i] == factor * i);
}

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

static const struct operation {
    const char *name;
    void (*round)(long);
    void (*check)(void);
} operations[] = {
    {"ping-pong", ping_pong, check_ping_pong},
    {"unaligned", unaligned, check_unaligned},
    {"barrier", barrier, check_barrier},
    {"allreduce", allreduce, check_allreduce},
    {0},
};

// The slowest rank's time for some rounds.
static double time_batch(const struct operation *operation, long rounds) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    for (long round = rounds; round < 2 * rounds; round++) operation->round(round);
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const struct operation *operation = operations;
    while (operation->name && (argc != 3 || strcmp(operation->name, argv[1]))) operation++;
    if (!operation->name) {
        if (rank == 0) fputs("usage: operations NAME BYTES\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    count = atoi(argv[2]) / sizeof(double);
    out = calloc(count, sizeof(double));
    in = calloc(count, sizeof(double));
    for (int i = 0; i < count; i++) out[i] = i;

    long rounds = 16;
    double seconds;
    while ((seconds = time_batch(operation, rounds)) < BATCH_SECONDS) rounds *= 2;
    operation->check();
    if (rank == 0) printf("%.4g ok\n", seconds / rounds);
    MPI_Finalize();
    return 0;
}
