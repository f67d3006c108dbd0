// A type resized to a negative extent walks memory backwards, and a type built on it has the bounds of its type map.
#include "check.h"

int main(void) {
    begin();
    const MPI_Aint w = sizeof(int);
    MPI_Datatype back, four, below;
    MPI_Aint lb, extent, true_lb, true_extent;
    MPI_Type_create_resized(MPI_INT, 0, -2 * w, &back);
    MPI_Type_contiguous(4, back, &four); /* ints at 0, -2, -4, -6 */
    MPI_Type_commit(&four);
    MPI_Type_free(&back);
    MPI_Type_get_extent(four, &lb, &extent);
    MPI_Type_get_true_extent(four, &true_lb, &true_extent);
    EQ(lb, -6 * w);     /* the least lower-bound marker */
    EQ(extent, 4 * w);  /* the greatest upper-bound marker is at -2 */
    EQ(true_lb, -6 * w);
    EQ(true_extent, 7 * w);
    int line[8], flat[4] = {0}, gathered[6] = {0};
    for (int i = 0; i < 8; i++) line[i] = 10 * (me + 1) + i;
    MPI_Sendrecv(&line[7], 1, four, 1 - me, 0, flat, 4, MPI_INT, 1 - me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) EQ(flat[i], 10 * (2 - me) + 7 - 2 * i);
    /* a negative lower bound moves no data: the elements still start at the pointer */
    MPI_Type_create_resized(MPI_INT, -w, 3 * w, &below);
    MPI_Type_commit(&below);
    MPI_Allgather(&line[0], 1, MPI_INT, &gathered[1], 1, below, MPI_COMM_WORLD);
    for (int i = 0; i < 6; i++) EQ(gathered[i], i == 1 ? 10 : i == 4 ? 20 : 0);
    MPI_Type_free(&four);
    MPI_Type_free(&below);
    return end();
}
