#include <mpi.h>
#include <omp.h>
#include <stdio.h>

static int is_prime(int n) {
    for (int d = 2; d * d <= n; d++)
        if (n % d == 0) return 0;
    return 1;
}

int main(int argc, char **argv) {
    int provided, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int limit = 0;
    if (rank == 0) scanf("%d", &limit);
    MPI_Bcast(&limit, 1, MPI_INT, 0, MPI_COMM_WORLD);

    int threads = 0, primes = 0, all_threads = 0, all_primes = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads, primes)
    {
        threads++;
        for (int n = 2 + rank; n < limit; n += size) primes += is_prime(n);

        MPI_Reduce(&threads, &all_threads, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        MPI_Reduce(&primes, &all_primes, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    }

    if (rank == 0) printf("%d threads found %d primes below %d\n", all_threads, all_primes, limit);

    MPI_Finalize();
}
