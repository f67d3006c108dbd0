// No kind of call waits for ever for a rank that has failed.
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

#define LOST(call) FAILS(call, MPIX_ERR_PROC_FAILED)
// A nonblocking operation may report the failure as it starts, or as it completes.
#define LOST_LATER(call, request) LOST(({ int error_ = call; error_ ? error_ : MPI_Wait(request, MPI_STATUS_IGNORE); }))

static int victim, value, *large;

static void messages(void) {
    MPI_Request request;
    MPI_Message message;
    LOST(MPI_Ssend(&value, 1, MPI_INT, victim, 0, WORLD));
    LOST(MPI_Sendrecv(&me, 1, MPI_INT, victim, 0, &value, 1, MPI_INT, victim, 0, WORLD, MPI_STATUS_IGNORE));
    LOST(MPI_Mprobe(victim, 0, WORLD, &message, MPI_STATUS_IGNORE));
    MPI_Recv_init(&value, 1, MPI_INT, victim, 0, WORLD, &request);
    LOST_LATER(MPI_Start(&request), &request);
    MPI_Request_free(&request);
}

static void constructors(MPI_Group all, MPI_Comm half) {
    MPI_Comm made;
    MPI_Win window;
    MPI_File file;
    LOST(MPI_Comm_split(WORLD, 0, 0, &made));
    LOST(MPI_Comm_create_group(WORLD, all, 0, &made));
    LOST(MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    LOST(MPI_Intercomm_create(half, 0, WORLD, me == victim ? 0 : victim, 0, &made));
    // The leaders of two living groups meet on a communicator that has a failed member.
    MPI_Comm part;
    MPI_Comm_split(half, me == 0, 0, &part);
    EQ(MPI_Intercomm_create(part, 0, WORLD, me == 0, 5, &made), MPI_SUCCESS);
    MPI_Comm_free(&made);
    MPI_Comm_free(&part);
    LOST(MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window));
    LOST(MPI_File_open(WORLD, "never", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
}

int main(void) {
    begin();
    victim = ranks - 1;
    large = blank(LARGEST);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Group all, alone;
    MPI_Comm half, ring, between;
    MPI_Win windows[3];
    MPI_Request partitioned[2], persistent, request;
    MPI_Session session;
    MPI_Comm of_session;
    MPI_Group in_session;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &victim, &alone);
    MPI_Comm_split(WORLD, me == victim, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, me == victim ? 0 : victim, 1, &between);
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    FOR(i, 3) {
        MPI_Win_create(large + i, sizeof *large, 1, MPI_INFO_NULL, WORLD, windows + i);
        MPI_Win_set_errhandler(windows[i], MPI_ERRORS_RETURN);
    }
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &persistent);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &in_session);
    MPI_Comm_create_from_group(in_session, "session", MPI_INFO_NULL, MPI_ERRORS_RETURN, &of_session);
    MPI_Group_free(&in_session);
    MPIX_Comm_agree(WORLD, &(int){1});
    if (me == victim) {
        FOR(other, victim) MPI_Recv(NULL, 0, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }

    // These are under way when it fails.
    MPI_Precv_init(large + 8, 2, 4, MPI_INT, victim, 2, WORLD, MPI_INFO_NULL, partitioned);
    MPI_Psend_init(large + 16, 2, 20000, MPI_INT, victim, 2, WORLD, MPI_INFO_NULL, partitioned + 1);
    MPI_Startall(2, partitioned);
    MPI_Pready_range(0, 1, partitioned[1]);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(large + 50000, 50000, MPI_INT, victim, 3, WORLD);
    MPI_Win_post(alone, 0, windows[0]);
    MPI_Send(NULL, 0, MPI_INT, victim, 1, WORLD);
    LOST(MPI_Win_wait(windows[0]));
    FOR(i, 2) LOST(MPI_Wait(partitioned + i, MPI_STATUS_IGNORE)), MPI_Request_free(partitioned + i);
    MPI_Buffer_detach(&(void *){NULL}, &value);

    int error = MPI_Win_start(alone, 0, windows[1]);
    LOST(error ? error : MPI_Win_complete(windows[1]));
    LOST(MPI_Win_fence(0, windows[2]));
    FOR(i, 3) LOST(MPI_Win_free(windows + i));
    messages();
    LOST_LATER(MPI_Start(&persistent), &persistent);
    LOST_LATER(MPI_Ibcast(&value, 1, MPI_INT, victim, WORLD, &request), &request);
    LOST(MPI_Neighbor_allgather(&me, 1, MPI_INT, large, 1, MPI_INT, ring));
    LOST(MPI_Barrier(between));
    LOST(MPI_Intercomm_merge(between, 0, &(MPI_Comm){0}));
    constructors(all, half);

    MPI_Request_free(&persistent);
    MPI_Group_free(&all);
    MPI_Group_free(&alone);
    MPI_Comm_free(&half);
    MPI_Comm_free(&ring);
    MPI_Comm_disconnect(&between);
    MPI_Comm_free(&of_session);
    EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    free(large);
    return end();
}
