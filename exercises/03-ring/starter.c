#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int token = 100;
    // Rank 0 sends the token off. Every rank then receives it.
    printf("Rank %d got %d\n", rank, token);
    token += rank;
    // The other ranks pass it on.

    MPI_Finalize();
}
