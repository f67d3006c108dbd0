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
        int ticket, one = 1;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        sum += ticket;
    }
    MPI_Win_free(&window);

    int total;
    MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%d tickets, adding up to %d\n", counter, total);

    MPI_Finalize();
}
