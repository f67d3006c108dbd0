#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { DRAWS = 10 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int counter = 0, sum = 0;
    MPI_Win window;
    MPI_Win_create(&counter, sizeof counter, sizeof counter, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);

    for (int i = 0; i < DRAWS; i++) {
        int ticket;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Get(&ticket, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        int higher = ticket + 1;
        usleep(1000); // as if the rank were interrupted here
        MPI_Put(&higher, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
        sum += ticket;
    }
    MPI_Win_free(&window);

    int total;
    MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%d tickets, adding up to %d\n", counter, total);

    MPI_Finalize();
}
