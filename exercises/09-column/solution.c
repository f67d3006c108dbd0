#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4, COLUMNS = 6 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int x = argc > 1 ? atoi(argv[1]) : 0;
    if (rank == 0) {
        int matrix[ROWS][COLUMNS];
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++) matrix[i][j] = 10 * (i + 1) + j;
        MPI_Datatype column;
        MPI_Type_vector(ROWS, 1, COLUMNS, MPI_INT, &column);
        MPI_Type_commit(&column);
        MPI_Send(&matrix[0][x], 1, column, 1, 0, MPI_COMM_WORLD);
        MPI_Type_free(&column);
    } else if (rank == 1) {
        int got[ROWS];
        MPI_Recv(got, ROWS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("Column %d: %d %d %d %d\n", x, got[0], got[1], got[2], got[3]);
    }

    MPI_Finalize();
}
