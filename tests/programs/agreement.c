// Where nothing fails, agreeing and shrinking work too, and in any order with collective calls.
#include <mpi-ext.h>

#include "check.h"

int main(void) {
    begin();
    int flags[2] = {~(1 << me), me == 0 ? 6 : 7};
    MPI_Request requests[3];
    MPI_Comm shrunk;
    if (me == 0) MPI_Barrier(WORLD);
    FOR(i, 2) MPIX_Comm_iagree(WORLD, flags + i, requests + i);
    MPIX_Comm_ishrink(WORLD, &shrunk, requests + 2);
    if (me != 0) MPI_Barrier(WORLD);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    INTS(flags, ~((1 << ranks) - 1), 6);
    EQ(GET(MPI_Comm_compare, WORLD, shrunk), MPI_CONGRUENT);
    MPI_Barrier(shrunk);
    EQ(GET(MPIX_Comm_ack_failed, shrunk, 1), 0);
    EQ(GET(MPIX_Comm_is_revoked, shrunk), 0);
    MPI_Comm_free(&shrunk);
    return end();
}
