#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 10, NUMBERS_A_ROUND = 10000 };

// This rank's share of a round's primes.
static int count_primes(int round, MPI_Comm team) {
    int rank, size, count = 0;
    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &size);
    for (int n = round * NUMBERS_A_ROUND + rank; n < (round + 1) * NUMBERS_A_ROUND; n += size) {
        int divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0) divisor++;
        count += n >= 2 && divisor * divisor > n;
    }
    return count;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm team;
    MPI_Comm_dup(MPI_COMM_WORLD, &team);
    MPI_Comm_set_errhandler(team, MPI_ERRORS_RETURN);

    int total = 0;
    for (int round = 0; round < ROUNDS;) {
        int own = count_primes(round, team), sum = 0;
        // TODO: repeat a round that has failed, on the survivors.
        MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, team);
        total += sum;
        round++;
    }

    int rank;
    MPI_Comm_rank(team, &rank);
    if (rank == 0) printf("There are %d primes below %d\n", total, ROUNDS * NUMBERS_A_ROUND);
    MPI_Comm_free(&team);
    MPI_Finalize();
}
