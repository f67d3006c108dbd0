// Ranks fail in each way, the first one too. Whatever waits for one gets an error, and the rest go on.
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

#define LOST(call) FAILS(call, MPIX_ERR_PROC_FAILED)

static MPI_Comm team;

// A barrier may fail on a slow rank if a fast one fails right after it.
static void meet(void) { MPIX_Comm_agree(team, &(int){1}); }

static void shrink(int lost) {
    MPI_Comm survivors;
    MPI_Request request;
    int before = ranks;
    EQ(MPIX_Comm_ishrink(team, &survivors, &request), MPI_SUCCESS);
    EQ(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    MPI_Comm_free(&team);
    locate(team = survivors);
    EQ(ranks, before - lost);
    // It has inherited the error handler.
    FAILS(MPI_Send(NULL, 0, MPI_INT, ranks, 0, team), MPI_ERR_RANK);
    int sum = 0;
    EQ(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, team), MPI_SUCCESS);
    EQ(sum, ranks);
    meet();
}

static void messages(void) {
    int value = 0, *large = blank(LARGEST), last = ranks - 1;
    MPI_Request pending[2], any;
    if (me == last) {
        FOR(other, last) MPI_Recv(NULL, 0, MPI_INT, other, 1, team, MPI_STATUS_IGNORE);
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        FOR(other, last) MPI_Bsend(&(int){7}, 1, MPI_INT, other, 2, team);
        raise(SIGKILL);
    }
    MPI_Irecv(large, 1, MPI_INT, last, 9, team, pending);
    MPI_Isend(large + 1, LARGEST - 1, MPI_INT, last, 9, team, pending + 1);
    int from_any = 0;
    MPI_Irecv(&from_any, 1, MPI_INT, MPI_ANY_SOURCE, 3, team, &any);
    MPI_Send(NULL, 0, MPI_INT, last, 1, team);
    FOR(i, 2) LOST(MPI_Wait(pending + i, MPI_STATUS_IGNORE));
    free(large);

    // What it had sent still arrives.
    EQ(MPI_Recv(&value, 1, MPI_INT, last, 2, team, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQ(value, 7);
    LOST(MPI_Send(&value, 1, MPI_INT, last, 0, team));
    LOST(MPI_Probe(last, 0, team, MPI_STATUS_IGNORE));
    LOST(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 4, team, MPI_STATUS_IGNORE));
    FAILS(MPI_Wait(&any, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    TRUE(any != MPI_REQUEST_NULL);

    int flag = ~(1 << me);
    LOST(MPIX_Comm_agree(team, &flag));
    EQ(flag, ~((1 << last) - 1));
    MPI_Group all, failed;
    MPI_Comm_group(team, &all);
    MPIX_Comm_get_failed(team, &failed);
    EQ(GET(MPI_Group_size, failed), 1);
    EQ(GET(MPI_Group_translate_ranks, failed, 1, (int[]){0}, all), last);
    MPI_Group_free(&failed);
    MPI_Group_free(&all);
    EQ(GET(MPIX_Comm_ack_failed, team, 0), 0);
    EQ(GET(MPIX_Comm_ack_failed, team, ranks), 1);
    MPIX_Comm_failure_get_acked(team, &failed);
    EQ(GET(MPI_Group_size, failed), 1);
    MPI_Group_free(&failed);

    MPIX_Comm_iagree(team, &flag, pending);
    EQ(MPI_Wait(pending, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Send(&(int){8}, 1, MPI_INT, (me + 1) % last, 3, team);
    EQ(MPI_Wait(&any, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQ(from_any, 8);
    LOST(MPI_Barrier(team));
    shrink(1);
}

static void revocation(void) {
    EQ(GET(MPIX_Comm_is_revoked, team), 0);
    meet();
    if (me == 1) MPIX_Comm_revoke(team);
    FAILS(MPI_Recv(NULL, 0, MPI_INT, next, 0, team, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    EQ(GET(MPIX_Comm_is_revoked, team), 1);
    FAILS(MPI_Send(NULL, 0, MPI_INT, next, 0, team), MPIX_ERR_REVOKED);
    FAILS(MPI_Barrier(team), MPIX_ERR_REVOKED);
    FAILS(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, team), MPIX_ERR_REVOKED);
    shrink(0);

    MPI_Comm alone;
    MPI_Comm_split(team, me, 0, &alone);
    MPIX_Comm_revoke(alone);
    FAILS(MPI_Barrier(alone), MPIX_ERR_REVOKED);
    MPI_Comm_free(&alone);
}

// The first rank traps while it holds a lock.
static void windows(void) {
    static int exposed;
    MPI_Win window;
    MPI_Win_create(&exposed, sizeof exposed, sizeof exposed, MPI_INFO_NULL, team, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    if (me == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), MPI_Win_flush(1, window);
    meet();
    if (me == 0) __builtin_trap();
    int error = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    LOST(error ? error : MPI_Win_unlock(1, window));
    LOST(MPI_Win_free(&window));
    shrink(1);
}

static void files(void) {
    MPI_File file;
    EQ(MPI_File_open(team, "survivors", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    meet();
    if (me == 1) exit(3);
    LOST(MPI_File_write_ordered(file, &me, 1, MPI_INT, MPI_STATUS_IGNORE));
    LOST(MPI_File_close(&file));
    shrink(1);
}

int main(void) {
    begin();
    MPI_Comm_dup(WORLD, &team);
    MPI_Comm_set_errhandler(team, MPI_ERRORS_RETURN);
    messages();
    revocation();
    windows();
    files();
    MPI_Comm_free(&team);
    return end();
}
