// A token goes once round all the ranks, and each adds its own number to it.
#include <mpi.h>
#include <stdio.h>

enum { TAG = 0 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    int token = 0;
    if (rank == 0) {
        // One call for both, so that a ring of one rank cannot wait for itself.
        MPI_Sendrecv_replace(&token, 1, MPI_INT, next, TAG, previous, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("The token passed %d ranks and came back as %d\n", size, token);
    } else {
        MPI_Recv(&token, 1, MPI_INT, previous, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token += rank;
        MPI_Send(&token, 1, MPI_INT, next, TAG, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
