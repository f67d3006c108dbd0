#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 512, WIDTH = 4096 };
typedef unsigned Row[WIDTH];

// Computes the rows from `first` to `last` of the next step.
static void update(Row *next, Row *now, int first, int last) {
    for (int row = first; row <= last; row++)
        for (int x = 1; x < WIDTH - 1; x++)
            next[row][x] = (now[row - 1][x] + now[row + 1][x] + now[row][x - 1] + now[row][x + 1]) % 1009;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int steps = argc > 1 ? atoi(argv[1]) : 10, rows = ROWS / size;
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

    // The rows 0 and rows + 1 are copies of the neighbours' edges.
    Row *now = calloc(rows + 2, sizeof(Row)), *next = calloc(rows + 2, sizeof(Row));
    for (int row = 1; row <= rows; row++)
        for (int x = 1; x < WIDTH - 1; x++) now[row][x] = (rank * rows + row) * x;

    for (int step = 0; step < steps; step++) {
        MPI_Request requests[4];
        MPI_Irecv(now[0], WIDTH, MPI_UNSIGNED, up, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(now[rows + 1], WIDTH, MPI_UNSIGNED, down, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(now[1], WIDTH, MPI_UNSIGNED, up, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(now[rows], WIDTH, MPI_UNSIGNED, down, 0, MPI_COMM_WORLD, &requests[3]);
        update(next, now, 2, rows - 1);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        update(next, now, 1, 1);
        update(next, now, rows, rows);
        Row *old = now;
        now = next;
        next = old;
    }

    unsigned long mine = 0, all;
    for (int row = 1; row <= rows; row++)
        for (int x = 0; x < WIDTH; x++) mine += now[row][x];
    MPI_Reduce(&mine, &all, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("The cells add up to %lu\n", all);

    free(now);
    free(next);
    MPI_Finalize();
}
