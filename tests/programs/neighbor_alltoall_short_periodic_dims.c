// On a periodic Cartesian dimension of length 1 or 2, the block sent downwards lands in the neighbour's upper slot and vice versa.
#include "check.h"

int main(void) {
    begin();
    int dims[2] = {2, 1}, wrap[2] = {1, 1}, out[4], blocking[4], started[4], vector[4];
    int ones[4] = {1, 1, 1, 1}, at[4] = {0, 1, 2, 3};
    MPI_Comm torus;
    MPI_Request req;
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, wrap, 0, &torus);
    for (int s = 0; s < 4; s++) {
        out[s] = 100 * (me + 1) + s;
        blocking[s] = started[s] = vector[s] = -1;
    }
    MPI_Neighbor_alltoall(out, 1, MPI_INT, blocking, 1, MPI_INT, torus);
    MPI_Neighbor_alltoallv(out, ones, at, MPI_INT, vector, ones, at, MPI_INT, torus);
    MPI_Ineighbor_alltoall(out, 1, MPI_INT, started, 1, MPI_INT, torus, &req);
    MPI_Wait(&req, MPI_STATUS_IGNORE);
    for (int s = 0; s < 4; s++) {
        int from = s < 2 ? 1 - me : me, want = 100 * (from + 1) + (s ^ 1);
        EQ(blocking[s], want);
        EQ(vector[s], want);
        EQ(started[s], want);
    }
    MPI_Comm_free(&torus);
    return end();
}
