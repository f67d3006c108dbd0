// The source of the modules beside it, which show that a release runs those of earlier ones.
// Never build one again. Each release adds its own, and a line in tests/programs.txt:
//
//     rmpi-wasm cc -s -o tests/released/VERSION.wasm tests/released/calls.c
#include "../programs/check.h"

static void messages(void) {
    FOR(i, LENGTH(COUNTS)) {
        int *sent = series(COUNTS[i], me), *got = blank(COUNTS[i]);
        MPI_Request request;
        MPI_Status status;
        MPI_Isend(sent, COUNTS[i], MPI_INT, next, i, WORLD, &request);
        MPI_Recv(got, COUNTS[i], MPI_INT, MPI_ANY_SOURCE, i, WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        STATUS(status, previous, i, COUNTS[i]);
        SERIES(got, COUNTS[i], previous);
        free(sent);
    }

    int spread[] = {me, -1, 2 * me}, packed[2];
    MPI_Datatype ends;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Irecv(packed, 2, MPI_INT, previous, 99, WORLD, &request);
    MPI_Send(spread, 1, ends, next, 99, WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    INTS(packed, previous, 2 * previous);
    MPI_Type_free(&ends);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Send(&me, 1, MPI_INT, ranks, 0, WORLD), MPI_ERR_RANK);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    FOR(i, *count) ((int *)inout)[i] += ((int *)in)[i];
}

static void collectives(void) {
    int first = me, sum;
    MPI_Comm reversed;
    MPI_Op own;
    MPI_Comm_split(WORLD, 0, -me, &reversed);
    MPI_Bcast(&first, 1, MPI_INT, 0, reversed);
    EQ(first, ranks - 1);
    MPI_Op_create(add, 1, &own);
    FOR(is_own, 2) {
        MPI_Allreduce(&me, &sum, 1, MPI_INT, is_own ? own : MPI_SUM, reversed);
        EQ(sum, ranks * (ranks - 1) / 2);
    }
    MPI_Op_free(&own);
    MPI_Comm_free(&reversed);
}

static void windows(void) {
    int cells[2] = {0}, one = 1, ticket, got;
    MPI_Win window;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&me, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EQ(cells[0], previous);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(&got, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 1, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    EQ(got, ranks - 1);
    MPI_Win_free(&window);
    EQ(cells[1], me == 0 ? ranks : 0);
}

int main(void) {
    begin();
    RUN(messages());
    RUN(collectives());
    RUN(windows());
    return end();
}
