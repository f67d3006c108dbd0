// Usage: PROGRAM NAME BYTES [NAME BYTES...]
// Repeats each operation, checks the data that it delivers, and prints the seconds that one takes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The warm-up finds how many rounds make a batch. A browser needs a longer one, to outlast its own start.
#ifndef WARM_UP_SECONDS
#define WARM_UP_SECONDS 0.1
#define BATCH_SECONDS 0.025
#endif
#define BATCHES 5

// `count` doubles make the case's bytes. Both arrays have that many for each rank, or for each of two.
static int rank, size, count;
static double *out, *in;

static void require(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d got wrong data\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Each round changes and checks both ends of a block. What lies between is checked after the last.
static inline void stamp(double *block, double value) { block[0] = block[count - 1] = value; }

static inline void require_stamp(const double *block, double value) {
    require(block[0] == value && block[count - 1] == value);
}

// `out` starts as 0, 1, 2...
static inline void require_middle(const double *block, int first, double factor) {
    for (int i = 1; i < count - 1; i++) require(block[i] == factor * (first + i));
}

struct operation {
    const char *name;
    void (*round)(long);
    // After the last round, and before the first.
    void (*check)(void);
    void (*prepare)(void);
    // Whether the arrays need a block for each rank.
    int is_wide;
};

// Each program has its own, which ends with an empty entry.
extern const struct operation operations[];

// The time from the first rank's start of some rounds to the last rank's end. Without the second
// barrier, ranks that share a core and never wait for each other would each time only their own
// slice.
static double time_batch(const struct operation *operation, long rounds) {
    static long round = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime();
    for (long end = round + rounds; round < end; round++) operation->round(round);
    MPI_Barrier(MPI_COMM_WORLD);
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median time of one round.
static double measure(const struct operation *operation) {
    long rounds = 1;
    for (double spent = 0, work = 0; spent < WARM_UP_SECONDS || work < BATCH_SECONDS; spent += work) {
        if (work < BATCH_SECONDS) rounds *= 2;
        // Where barriers are slow, the rounds must still make up most of a batch.
        work = time_batch(operation, rounds) - 4 * time_batch(operation, 0);
        if (work < 0) work = 0;
    }
    double batches[BATCHES];
    for (int i = 0; i < BATCHES; i++) batches[i] = time_batch(operation, rounds);
    qsort(batches, BATCHES, sizeof *batches, by_value);
    return batches[BATCHES / 2] / rounds;
}

static void run(const char *name, int bytes) {
    const struct operation *operation = operations;
    while (operation->name && strcmp(operation->name, name)) operation++;
    if (!operation->name) {
        if (rank == 0) fprintf(stderr, "there is no operation %s\n", name);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    count = bytes / sizeof(double);
    int length = count * (operation->is_wide ? size : 2);
    out = calloc(length, sizeof(double));
    in = calloc(length, sizeof(double));
    for (int i = 0; i < length; i++) out[i] = i;

    if (operation->prepare) operation->prepare();
    double seconds = measure(operation);
    operation->check();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("%.4g ok\n", seconds);
    free(out);
    free(in);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 1; i + 1 < argc; i += 2) run(argv[i], atoi(argv[i + 1]));
    MPI_Finalize();
    return 0;
}
