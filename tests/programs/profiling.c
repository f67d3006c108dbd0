// A program replaces MPI functions with wrappers, which see its own calls and none of the library's.
#include "check.h"

static int sends, waits, levels;

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    sends += count;
    return PMPI_Isend(buf, count, type, dest, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    waits++;
    return PMPI_Wait(request, status);
}

int MPI_Pcontrol(const int level, ...) {
    levels += level;
    return PMPI_Pcontrol(level);
}

int main(void) {
    begin();
    int out[3] = {me, me, me}, in[3];
    MPI_Request request;
    MPI_Isend(out, 3, MPI_INT, next, 0, WORLD, &request);
    MPI_Recv(in, 3, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 3, MPI_INT, previous, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
    EQ(MPI_Pcontrol(2, "more", 1.5), MPI_SUCCESS);
    TRUE(in[2] == me && sends == 3 && waits == 1 && levels == 2);
    return end();
}
