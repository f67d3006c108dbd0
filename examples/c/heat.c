// Heat spreads into a square plate from its top edge. Each rank owns a tile of the plate, with a
// border one cell wide that it fills from its four neighbours before each step.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 240, STEPS = 500, TAG = 0 };

// The length of one of `parts` nearly equal parts of a side.
static int share(int part, int parts) { return SIDE * (part + 1) / parts - SIDE * part / parts; }

// Sends one edge of the tile to a neighbour, and receives the opposite border from the other.
static void shift(MPI_Comm grid, int dimension, int step, MPI_Datatype line, double *edge, double *border) {
    int from, to;
    MPI_Cart_shift(grid, dimension, step, &from, &to);
    MPI_Sendrecv(edge, 1, line, to, TAG, border, 1, line, from, TAG, grid, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size, tiles[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm grid;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, tiles);
    MPI_Cart_create(MPI_COMM_WORLD, 2, tiles, periodic, 1, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 2, place);

    int height = share(place[0], tiles[0]), width = share(place[1], tiles[1]);
    double(*now)[width + 2] = calloc(height + 2, sizeof *now);
    double(*next)[width + 2] = calloc(height + 2, sizeof *next);
    if (place[0] == 0)
        for (int x = 1; x <= width; x++) now[0][x] = next[0][x] = 100;

    MPI_Datatype row, column;
    MPI_Type_contiguous(width, MPI_DOUBLE, &row);
    MPI_Type_vector(height, 1, width + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&row);
    MPI_Type_commit(&column);

    for (int step = 0; step < STEPS; step++) {
        shift(grid, 0, +1, row, &now[height][1], &now[0][1]);
        shift(grid, 0, -1, row, &now[1][1], &now[height + 1][1]);
        shift(grid, 1, +1, column, &now[1][width], &now[1][0]);
        shift(grid, 1, -1, column, &now[1][1], &now[1][width + 1]);
        for (int y = 1; y <= height; y++)
            for (int x = 1; x <= width; x++)
                next[y][x] = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
        void *old = now;
        now = next;
        next = old;
    }

    double heat = 0, total;
    for (int y = 1; y <= height; y++)
        for (int x = 1; x <= width; x++) heat += now[y][x];
    MPI_Reduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, 0, grid);
    if (rank == 0) printf("The mean temperature after %d steps is %.6f\n", STEPS, total / (SIDE * SIDE));

    free(now);
    free(next);
    MPI_Type_free(&row);
    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
    MPI_Finalize();
}
