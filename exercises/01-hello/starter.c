#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0, size = 1;
    // Ask MPI for the real rank and size.

    printf("Hello from rank %d of %d\n", rank, size);
    MPI_Finalize();
}
