// Usage: PROGRAM SIZE STEPS
// Runs a whole application, and prints the seconds from MPI_Init's return to the end of its own check.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

// Whether the result is right, as far as this rank can tell.
static int solve(int n, int steps);

static inline double sum_of_all(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

// Fills the rows before and after this rank's `rows` with those of its neighbours.
static inline void swap_edges(double *grid, int rows, int width) {
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(grid + width, width, MPI_DOUBLE, up, 0, grid + (rows + 1) * width, width, MPI_DOUBLE, down, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(grid + rows * width, width, MPI_DOUBLE, down, 1, grid, width, MPI_DOUBLE, up, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    if (argc != 3 || sum_of_all(!solve(atoi(argv[1]), atoi(argv[2]))) > 0) {
        if (rank == 0) fprintf(stderr, "%s got a wrong result\n", argv[0]);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0) printf("%.4g ok\n", MPI_Wtime() - began);
    MPI_Finalize();
    return 0;
}
