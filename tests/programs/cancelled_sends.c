// A send of any mode and size that nobody has matched can be cancelled, and then never arrives.
#include "check.h"

typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void cancel(Start *start, int persistent, int count) {
    int *data = series(count, 0);
    MPI_Request request;
    MPI_Status status;
    start(data, count, MPI_INT, next, 5, WORLD, &request);
    if (persistent) MPI_Start(&request);
    MPI_Barrier(WORLD);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    TRUE(GET(MPI_Test_cancelled, &status));
    if (persistent) MPI_Request_free(&request);
    MPI_Barrier(WORLD);

    int later = -1;
    MPI_Sendrecv(&me, 1, MPI_INT, next, 6, &later, 1, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
    STATUS(status, previous, 6, 1);
    free(data);
}

int main(void) {
    Start *starts[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
    begin();
    MPI_Buffer_attach(malloc(4 * LARGEST + MPI_BSEND_OVERHEAD), 4 * LARGEST + MPI_BSEND_OVERHEAD);
    FOR(form, LENGTH(starts)) FOR(size, LENGTH(COUNTS)) RUN(cancel(starts[form], form >= 3, COUNTS[size]));
    return end();
}
