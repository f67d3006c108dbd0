#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int steps_from(long number) {
    int steps = 0;
    for (; number != 1; steps++) number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int last = argc > 1 ? atoi(argv[1]) : 1000, samples = last / 8;

    // The usual length is the mean of a sample.
    long sum = 0;
    if (rank == 0)
        for (int i = 0; i < samples; i++) sum += steps_from(1 + 7L * i);
    MPI_Bcast(&sum, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    int usual = sum / samples;

    // Each rank takes every size-th block of 100 numbers.
    int mine = 0, all;
    for (int block = 100 * rank; block < last; block += 100 * size)
        for (int number = block + 1; number <= block + 100 && number <= last; number++)
            mine += steps_from(number) > usual;
    MPI_Reduce(&mine, &all, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%d numbers take more than %d steps\n", all, usual);

    MPI_Finalize();
}
