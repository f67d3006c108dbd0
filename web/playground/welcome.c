// Every rank runs this program. Press Run, then click in the timeline.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);

    // Add up 1 + 2 + ... + size along a tree. Each round halves the ranks.
    int sum = rank + 1, part;
    for (int step = 1; step < size; step *= 2) {
        usleep(10000 + 3000 * (rank % 3)); // as if there were work to do
        if (rank & step) {
            MPI_Ssend(&sum, 1, MPI_INT, rank - step, 0, MPI_COMM_WORLD);
            printf("I gave %d to rank %d\n", sum, rank - step);
            break;
        } else if (rank + step < size) {
            MPI_Recv(&part, 1, MPI_INT, rank + step, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
            sum += part;
        }
    }

    MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("All %d ranks know the sum: %d\n", size, sum);
    MPI_Finalize();
}
