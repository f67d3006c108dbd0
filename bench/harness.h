// Usage: PROGRAM NAME BYTES
// Repeats one operation, checks the data that it delivers, and prints the seconds that one takes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The warm-up finds how many rounds make a batch, and outlasts a browser's own start.
#define WARM_UP_SECONDS 1.0
#define BATCH_SECONDS 0.05
#define BATCHES 5

static int rank, size, count;
static double *out, *in;

static void require(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d got wrong data\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Each round changes and checks both ends of the data. What lies between is checked after the last.
static inline void stamp(double value) { out[0] = out[count - 1] = value; }

static inline void require_stamp(double value) { require(in[0] == value && in[count - 1] == value); }

static inline void require_middle(double factor) {
    for (int i = 1; i < count - 1; i++) require(in[i] == factor * i);
}

struct operation {
    const char *name;
    void (*round)(long);
    // After the last round, and before the first.
    void (*check)(void);
    void (*prepare)(void);
};

// Each program has its own, which ends with an empty entry.
extern const struct operation operations[];

// The slowest rank's time for some rounds.
static double time_batch(const struct operation *operation, long rounds) {
    static long round = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    for (long end = round + rounds; round < end; round++) operation->round(round);
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median time of one round.
static double measure(const struct operation *operation) {
    long rounds = 4;
    for (double spent = 0, seconds; spent < WARM_UP_SECONDS; spent += seconds) {
        seconds = time_batch(operation, rounds);
        if (seconds < BATCH_SECONDS) rounds *= 2;
    }
    double batches[BATCHES];
    for (int i = 0; i < BATCHES; i++) batches[i] = time_batch(operation, rounds);
    qsort(batches, BATCHES, sizeof *batches, by_value);
    return batches[BATCHES / 2] / rounds;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const struct operation *operation = operations;
    while (operation->name && (argc != 3 || strcmp(operation->name, argv[1]))) operation++;
    if (!operation->name) {
        if (rank == 0) fprintf(stderr, "usage: %s NAME BYTES\n", argv[0]);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    count = atoi(argv[2]) / sizeof(double);
    out = calloc(count, sizeof(double));
    in = calloc(count, sizeof(double));
    for (int i = 0; i < count; i++) out[i] = i;

    if (operation->prepare) operation->prepare();

    double seconds = measure(operation);
    operation->check();
    if (rank == 0) printf("%.4g ok\n", seconds);
    MPI_Finalize();
    return 0;
}
