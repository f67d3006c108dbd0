#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int number = 0;
    if (rank == 0) {
        scanf("%d", &number);
        // Send the number to rank 1, and receive its answer.
        printf("Rank 0 got %d back\n", number);
    } else if (rank == 1) {
        // Receive the number.
        printf("Rank 1 got %d\n", number);
        // Send twice as much back.
    }

    MPI_Finalize();
}
