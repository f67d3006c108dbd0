// Whatever waits for a job that has failed gets MPI_ERR_PROC_ABORTED, and all else goes on.
#include "check.h"

#define LOST(call) FAILS(call, MPI_ERR_PROC_ABORTED)

static void child(MPI_Comm parent, MPI_Comm all, MPI_Win window) {
    // It dies holding a lock, and with a rendezvous send pending.
    static int large[LARGEST];
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Send(&(int){7}, 1, MPI_INT, 0, 1, parent);
    MPI_Isend(large, LARGEST, MPI_INT, 0, 2, parent, &request);
    MPI_Barrier(all);
    MPI_Recv(NULL, 0, MPI_INT, 0, 3, parent, MPI_STATUS_IGNORE);
    MPI_Abort(WORLD, 9);
}

static void parent(MPI_Comm link, MPI_Comm all, MPI_Win window) {
    int value = 0, *large = blank(LARGEST);
    MPI_Request pending[3];
    MPI_Comm_set_errhandler(link, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Barrier(all);
    MPI_Irecv(&value, 1, MPI_INT, 0, 9, link, pending);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 9, all, pending + 1);
    MPI_Issend(large, LARGEST, MPI_INT, 0, 9, link, pending + 2);
    MPI_Barrier(WORLD);
    if (me == 0) MPI_Send(NULL, 0, MPI_INT, 0, 3, link);
    FOR(i, 3) LOST(MPI_Wait(pending + i, MPI_STATUS_IGNORE));

    if (me == 0) {
        EQ(MPI_Recv(&value, 1, MPI_INT, 0, 1, link, MPI_STATUS_IGNORE), MPI_SUCCESS);
        EQ(value, 7);
        LOST(MPI_Recv(large, LARGEST, MPI_INT, 0, 2, link, MPI_STATUS_IGNORE));
    }
    LOST(MPI_Send(&value, 1, MPI_INT, 0, 0, link));
    LOST(MPI_Probe(MPI_ANY_SOURCE, 0, link, MPI_STATUS_IGNORE));
    LOST(MPI_Iprobe(0, 0, link, &value, MPI_STATUS_IGNORE));
    TRUE(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, all) != MPI_SUCCESS);
    EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_SUCCESS);
    EQ(MPI_Win_unlock(0, window), MPI_SUCCESS);
    LOST(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, window));
    MPI_Comm_disconnect(&link);
    TRUE(link == MPI_COMM_NULL);
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, WORLD);
    if (me == 0 && !failures) fputs("the parents went on\n", stderr);
}

int main(int argc, char **argv) {
    MPI_Comm link, all;
    MPI_Win window;
    begin();
    MPI_Comm_get_parent(&link);
    int is_child = link != MPI_COMM_NULL, cell;
    if (!is_child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(link, is_child, &all);
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, all, &window);
    (is_child ? child : parent)(link, all, window);
    return end();
}
