#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int slots[size], values[size];
    for (int i = 0; i < size; i++) slots[i] = -1, values[i] = 10 * rank + i;
    MPI_Win window;
    MPI_Win_create(slots, sizeof slots, sizeof(int), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);

    MPI_Win_fence(0, window);
    for (int target = 0; target < size; target++)
        MPI_Put(&values[target], 1, MPI_INT, target, rank, 1, MPI_INT, window);
    MPI_Win_fence(0, window);

    printf("Rank %d has", rank);
    for (int i = 0; i < size; i++) printf(" %d", slots[i]);
    printf("\n");
    MPI_Win_free(&window);

    MPI_Finalize();
}
