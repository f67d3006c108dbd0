// Counts primes. Each rank draws its next block of numbers from a counter in rank 0's window, so
// no rank has to hand out the work.
#include <mpi.h>
#include <stdio.h>

enum { LIMIT = 200000, BLOCK = 1000 };
enum { NEXT, FOUND };

static int is_prime(int n) {
    for (int divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0) return 0;
    return n > 1;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, counters[2] = {0, 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win window;
    MPI_Win_create(counters, sizeof counters, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);

    int block = BLOCK, first, found = 0;
    for (;;) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&block, &first, MPI_INT, 0, NEXT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        if (first >= LIMIT) break;
        for (int n = first; n < first + BLOCK; n++) found += is_prime(n);
    }

    MPI_Win_fence(0, window);
    MPI_Accumulate(&found, 1, MPI_INT, 0, FOUND, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    if (rank == 0) printf("There are %d primes below %d\n", counters[FOUND], LIMIT);
    MPI_Win_free(&window);
    MPI_Finalize();
}
