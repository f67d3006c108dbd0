#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int row = rank / 3, sum;
    MPI_Comm team;
    MPI_Comm_split(MPI_COMM_WORLD, row, rank, &team);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, team);
    MPI_Comm_free(&team);
    printf("Rank %d is in row %d, whose sum is %d\n", rank, row, sum);

    MPI_Finalize();
}
