#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int strips = 0;
    if (rank == 0) scanf("%d", &strips);
    MPI_Bcast(&strips, 1, MPI_INT, 0, MPI_COMM_WORLD);

    double part = 0;
    for (int i = rank; i < strips; i += size) {
        double x = (i + 0.5) / strips;
        part += 4 / (1 + x * x) / strips;
    }

    double pi;
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("pi is about %.6f\n", pi);

    MPI_Finalize();
}
