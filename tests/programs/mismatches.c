// Calls that disagree with their partners fail on every rank that would get wrong data.
#include "check.h"

static void a_short_broadcast_fails_down_the_tree(void) {
    int data[10] = {0};
    int code = MPI_Bcast(data, me == 0 ? 1 : 10, MPI_INT, 0, WORLD);
    EQ(class_of(code), me == 0 ? MPI_SUCCESS : MPI_ERR_COUNT);
}

static void a_block_may_not_be_sent_from_where_it_is_received(void) {
    int *data = series(ranks, 0), *counts = series(ranks, 0), *places = series(ranks, 0);
    FOR(i, ranks) counts[i] = 1;
    FAILS(MPI_Allgather(data + me, 1, MPI_INT, data, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allgatherv(data + me, 1, MPI_INT, data, counts, places, MPI_INT, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoallv(data, counts, places, MPI_INT, data, counts, places, MPI_INT, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Exscan(data, data, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Scatterv(data, counts, places, MPI_INT, data + me, 1, MPI_INT, me, WORLD), MPI_ERR_BUFFER);
}

static void a_message_may_not_end_inside_an_element(void) {
    int room[4];
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Send("abc", 3, MPI_CHAR, next, 0, WORLD);
    FAILS(MPI_Recv(room, 1, spaced, previous, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
    FAILS(MPI_Sendrecv("abc", 3, MPI_CHAR, next, 0, room, 1, spaced, previous, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TYPE);

    MPI_Message message;
    MPI_Request request;
    MPI_Isendrecv("abc", 3, MPI_CHAR, next, 0, room, 1, spaced, previous, 0, WORLD, &request);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
    FOR(i, 2) MPI_Send("abc", 3, MPI_CHAR, next, 0, WORLD);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    FAILS(MPI_Mrecv(room, 1, spaced, &message, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(room, 1, spaced, &message, &request);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
}

static void communicators_run_out_and_come_back(void) {
    enum { LIMIT = 32768 };
    static MPI_Comm made[LIMIT + 1];
    FOR(i, LIMIT) EQ(MPI_Comm_dup(WORLD, &made[i]), MPI_SUCCESS);
    FAILS(MPI_Comm_dup(WORLD, &made[LIMIT]), MPI_ERR_NO_MEM);
    MPI_Request request;
    EQ(MPI_Comm_idup(WORLD, &made[LIMIT], &request), MPI_SUCCESS);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    // One full member fails the split for all.
    if (me > 0) MPI_Comm_free(&made[1]);
    FAILS(MPI_Comm_split(WORLD, 0, 0, &made[LIMIT]), MPI_ERR_NO_MEM);
    EQ(MPI_Comm_disconnect(&made[0]), MPI_SUCCESS);
    TRUE(made[0] == MPI_COMM_NULL);
    EQ(MPI_Comm_dup(WORLD, &made[0]), MPI_SUCCESS);
    EQ(MPI_Barrier(made[0]), MPI_SUCCESS);
}

static void a_session_refuses_an_unknown_thread_level(void) {
    MPI_Info hints;
    MPI_Session session;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "thread_level", "many");
    FAILS(MPI_Session_init(hints, MPI_ERRORS_RETURN, &session), MPI_ERR_ARG);
}

int main(void) {
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    RUN(a_short_broadcast_fails_down_the_tree());
    RUN(a_block_may_not_be_sent_from_where_it_is_received());
    RUN(a_message_may_not_end_inside_an_element());
    RUN(communicators_run_out_and_come_back());
    RUN(a_session_refuses_an_unknown_thread_level());
    return end();
}
