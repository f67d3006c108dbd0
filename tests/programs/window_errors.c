// A faulty access is an error of the right class, and touches nothing.
#include "windows.h"

enum { COUNT = 4 };
static int nines[] = {9, 9, 9, 9, 9}, untouched[] = {7, 7, 7, 7, 7};

// Only its own node knows what a dynamic window holds. From another, the error comes with the completion.
static int settled(int code, MPI_Request *request) {
    char node[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(node, &(int){0});
    if (code != MPI_SUCCESS || flavor != MPI_WIN_FLAVOR_DYNAMIC || !strcmp(node, "localhost")) return code;
    return request ? MPI_Wait(request, MPI_STATUS_IGNORE) : MPI_Win_flush_all(win);
}
#define REFUSED(call, error_class) FAILS(settled(call, NULL), error_class)

static void all_accesses_fail(int rank, MPI_Aint place, int count, int error_class) {
    MPI_Request request;
    REFUSED(MPI_Put(nines, count, MPI_INT, rank, place, count, MPI_INT, win), error_class);
    REFUSED(MPI_Get(untouched, count, MPI_INT, rank, place, count, MPI_INT, win), error_class);
    FAILS(settled(MPI_Rput(nines, count, MPI_INT, rank, place, count, MPI_INT, win, &request), &request), error_class);
    REFUSED(MPI_Accumulate(nines, count, MPI_INT, rank, place, count, MPI_INT, MPI_SUM, win), error_class);
    if (count > 1) return;
    REFUSED(MPI_Fetch_and_op(nines, untouched, MPI_INT, rank, place, MPI_SUM, win), error_class);
    REFUSED(MPI_Compare_and_swap(nines, (int[]){0}, untouched, MPI_INT, rank, place, win), error_class);
}

static void outside_the_window(void) {
    MPI_Datatype spread;
    MPI_Type_vector(2, 1, COUNT, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    MPI_Win_lock_all(0, win);
    all_accesses_fail(next, at(next, COUNT), 1, MPI_ERR_RMA_RANGE);
    all_accesses_fail(next, at(next, 0), COUNT + 1, MPI_ERR_RMA_RANGE);
    all_accesses_fail(next, INT32_MAX, 1, MPI_ERR_RMA_RANGE);
    all_accesses_fail(ranks, 0, 1, MPI_ERR_RANK);
    TRUE(settled(MPI_Put(nines, 1, MPI_INT, next, at(next, -1), 1, MPI_INT, win), NULL) != MPI_SUCCESS);
    REFUSED(MPI_Put(nines, 2, MPI_INT, next, at(next, 0), 1, spread, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(nines, 2, MPI_INT, next, at(next, 0), 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    FAILS(MPI_Accumulate(nines, 1, MPI_INT, next, at(next, 0), 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
    FAILS(MPI_Accumulate(nines, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    FAILS(MPI_Win_flush(MPI_ANY_SOURCE, win), MPI_ERR_RANK);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&spread);
}

static void outside_an_epoch(void) {
    all_accesses_fail(next, at(next, 0), 1, MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
    FAILS(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);

    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    if (ranks > 1) all_accesses_fail(next, at(next, 0), 1, MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(me, win);

    // A fence opens no epoch if it says so, or if another kind of epoch follows it.
    FOR(kind, 4) {
        MPI_Win_fence(kind == 0 ? MPI_MODE_NOSUCCEED : 0, win);
        if (kind == 1) MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_Win_unlock(next, win);
        if (kind == 2) MPI_Win_lock_all(0, win), MPI_Win_unlock_all(win);
        if (kind == 3) MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_Win_complete(win);
        all_accesses_fail(next, at(next, 0), 1, MPI_ERR_RMA_SYNC);
    }
}

static void attaching(void) {
    if (flavor != MPI_WIN_FLAVOR_DYNAMIC) {
        FAILS(MPI_Win_attach(win, nines, 4), MPI_ERR_RMA_FLAVOR);
        return;
    }
    MPI_Aint size;
    int unit, *base;
    FAILS(MPI_Win_shared_query(win, 0, &size, &unit, &base), MPI_ERR_RMA_FLAVOR);
    FAILS(MPI_Win_attach(win, mine + 1, 4), MPI_ERR_RMA_ATTACH);
    FAILS(MPI_Win_detach(win, nines), MPI_ERR_RMA_ATTACH);
    MPI_Barrier(comm);
    EQ(MPI_Win_detach(win, mine), MPI_SUCCESS);
    MPI_Barrier(comm);
    MPI_Win_lock_all(0, win);
    all_accesses_fail(next, at(next, 0), 1, MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
}

static void faults(void) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    outside_the_window();
    outside_an_epoch();
    attaching();
    MPI_Win_fence(0, win);
    FOR(i, COUNT) EQ(mine[i], 0);
    FOR(i, LENGTH(untouched)) EQ(untouched[i], 7);
    if (flavor == MPI_WIN_FLAVOR_CREATE) EQ(mine[COUNT], GUARD);
}

static void *volatile taken;
static void creation(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Win_create(nines, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    FAILS(MPI_Win_create(nines, 4, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    // One rank's failure is everyone's.
    FAILS(MPI_Win_allocate(me == 0 ? 1L << 50 : 4, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_NO_MEM);
    // Passing a rank's 4 GiB is explained on stderr. The pages that it has taken are never touched.
    if (getenv("ILLEGAL")) {
        if (me == 0) FOR(i, 3) TRUE(taken = malloc(800 << 20));
        FAILS(MPI_Win_allocate(me == 0 ? INT32_MAX : 4, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_NO_MEM);
    }
    FAILS(MPI_Win_allocate_shared(me == 0 ? -1 : 4, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_SIZE);
    TRUE(win == MPI_WIN_NULL);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_WIN);
    FAILS(MPI_Win_free(&win), MPI_ERR_WIN);
}

int main(void) {
    begin();
    IN_EACH_FLAVOR(COUNT, faults());
    creation();
    return end();
}
