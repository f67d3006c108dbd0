// Computes pi as the integral of 4 / (1 + x^2) from 0 to 1. The ranks take the intervals in turn.
#include <mpi.h>
#include <stdio.h>

enum { INTERVALS = 10000000 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double width = 1.0 / INTERVALS, area = 0;
    for (int i = rank; i < INTERVALS; i += size) {
        double x = (i + 0.5) * width;
        area += width * 4 / (1 + x * x);
    }

    double pi;
    MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("pi is about %.10f\n", pi);
    MPI_Finalize();
}
