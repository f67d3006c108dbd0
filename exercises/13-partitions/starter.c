#include <mpi.h>
#include <stdio.h>

enum { PARTS = 4, EACH = 1000 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int data[PARTS][EACH];
    MPI_Request request;
    if (rank == 0) {
        // Set up and start a partitioned send to rank 1.
        for (int part = 0; part < PARTS; part++) {
            for (int i = 0; i < EACH; i++) data[part][i] = part * i;
            // This part is ready.
        }
        // Complete the send, and free its request.
    } else if (rank == 1) {
        MPI_Precv_init(data, PARTS, EACH, MPI_INT, 0, 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
        for (int part = 0; part < PARTS; part++)
            printf("Part %d ends with %d\n", part, data[part][EACH - 1]);
    }

    MPI_Finalize();
}
