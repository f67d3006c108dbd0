// Usage: costs PATTERN BYTES [PATTERN BYTES]...
// Prints the seconds that each pattern of communication takes, when all ranks begin it at the same time.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size;
static void *in, *out;
static MPI_Win window;

static void pause_for(double seconds) {
    nanosleep(&(struct timespec){(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)}, NULL);
}

// Rank 0 sends to the last rank, which waits for the message in one of several ways.
static void one_way(const char *how, int n) {
    MPI_Request request;
    int last = size - 1, done = 0;
    volatile long polls = 0;
    if (rank == 0) MPI_Send(out, n, MPI_BYTE, last, 0, WORLD);
    if (rank != last) return;
    if (!strcmp(how, "late-receive")) pause_for(0.01);
    if (!strcmp(how, "probing"))
        while (MPI_Iprobe(0, 0, WORLD, &done, IGNORE), !done) polls++;
    MPI_Irecv(in, n, MPI_BYTE, 0, 0, WORLD, &request);
    if (!strcmp(how, "overlap")) pause_for(0.01);
    if (!strcmp(how, "polling"))
        while (!done) MPI_Test(&request, &done, IGNORE);
    MPI_Wait(&request, IGNORE);
}

static void partitions(int n) {
    MPI_Request request;
    if (rank > 1) return;
    if (rank == 0) MPI_Psend_init(out, 4, n / 4, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(in, 4, n / 4, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 3, request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void run(const char *name, int n) {
#define IF(pattern) if (!strcmp(name, pattern))
    int half = size / 2;
    IF("round-trip") {
        if (rank == 0) MPI_Send(out, n, MPI_BYTE, 1, 0, WORLD);
        if (rank < 2) MPI_Recv(in, n, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE);
        if (rank == 1) MPI_Send(out, n, MPI_BYTE, 0, 0, WORLD);
    }
    else IF("halves") {
        if (rank < half) MPI_Send(out, n, MPI_BYTE, rank + half, 0, WORLD);
        else MPI_Recv(in, n, MPI_BYTE, rank - half, 0, WORLD, IGNORE);
    }
    else IF("burst") {
        for (int i = 0; i < 5000; i++) {
            if (rank == 0) MPI_Send(out, n, MPI_BYTE, 1, 0, WORLD);
            if (rank == 1) MPI_Recv(in, n, MPI_BYTE, 0, 0, WORLD, IGNORE);
        }
    }
    else IF("barrier") MPI_Barrier(WORLD);
    else IF("bcast") MPI_Bcast(in, n, MPI_BYTE, 0, WORLD);
    else IF("reduce") MPI_Reduce(out, in, n / 4, MPI_INT, MPI_SUM, 0, WORLD);
    else IF("allreduce") MPI_Allreduce(out, in, n / 4, MPI_INT, MPI_SUM, WORLD);
    else IF("gather") MPI_Gather(out, n, MPI_BYTE, in, n, MPI_BYTE, 0, WORLD);
    else IF("scatter") MPI_Scatter(out, n, MPI_BYTE, in, n, MPI_BYTE, 0, WORLD);
    else IF("allgather") MPI_Allgather(out, n, MPI_BYTE, in, n, MPI_BYTE, WORLD);
    else IF("alltoall") MPI_Alltoall(out, n, MPI_BYTE, in, n, MPI_BYTE, WORLD);
    else IF("reduce-scatter") MPI_Reduce_scatter_block(out, in, n / 4, MPI_INT, MPI_SUM, WORLD);
    else IF("scan") MPI_Scan(out, in, n / 4, MPI_INT, MPI_SUM, WORLD);
    else IF("exscan") MPI_Exscan(out, in, n / 4, MPI_INT, MPI_SUM, WORLD);
    else IF("partitions") partitions(n);
    else IF("put-fence") {
        MPI_Win_fence(0, window);
        if (rank == 0) MPI_Put(out, n, MPI_BYTE, 1, 0, n, MPI_BYTE, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    }
    else IF("locked-get") {
        if (rank != 0) return;
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Get(in, n, MPI_BYTE, 1, 0, n, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
    }
    else one_way(name, n);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 1; i + 1 < argc; i += 2) {
        int n = atoi(argv[i + 1]);
        in = calloc(size, n + 1), out = calloc(size, n + 1);
        MPI_Win_create(in, n, 1, MPI_INFO_NULL, WORLD, &window);
        // All ranks of a simulated job read one clock.
        double start = MPI_Wtime() + 1, took;
        MPI_Bcast(&start, 1, MPI_DOUBLE, 0, WORLD);
        pause_for(start - MPI_Wtime());
        run(argv[i], n);
        took = MPI_Wtime() - start;
        // The reduction's messages must not share a link with those of slower ranks.
        pause_for(1);
        MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, WORLD);
        if (rank == 0) printf("%.9f\n", took);
        MPI_Win_free(&window);
        free(in), free(out);
    }
    MPI_Finalize();
    return 0;
}
