// Scalability: operations whose cost should not depend on queue length or load. The harness's
// `count` gives that length or load.
#include <unistd.h>

#include "harness.h"

static MPI_Request *standing;

// A message to the rank itself, whose match must get past every entry in the queue.
static void overtake(long round) {
    double sent = round, got;
    MPI_Request request;
    MPI_Irecv(&got, 1, MPI_DOUBLE, rank, count, MPI_COMM_WORLD, &request);
    MPI_Send(&sent, 1, MPI_DOUBLE, rank, count, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(got == sent);
}

static void post_receives(void) {
    standing = malloc(count * sizeof *standing);
    for (int tag = 0; tag < count; tag++) MPI_Irecv(in + tag, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD, standing + tag);
}

static void post_sends(void) {
    standing = malloc(count * sizeof *standing);
    for (int tag = 0; tag < count; tag++) MPI_Isend(out + tag, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD, standing + tag);
}

static void check_standing(void) {
    MPI_Waitall(count, standing, MPI_STATUSES_IGNORE);
    require_middle(in, 0, 1);
    free(standing);
}

static void match_receives(void) {
    for (int tag = count; tag--;) MPI_Send(out + tag, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD);
    check_standing();
}

static void match_sends(void) {
    for (int tag = count; tag--;) MPI_Recv(in + tag, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_standing();
}

// Some steps of work, and a sum that all wait for.
static void work(int steps) {
    static volatile double value = 1;
    int total;
    for (int step = 0; step < steps; step++) value = value * 0.5 + 1;
    MPI_Allreduce(&steps, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(total == size * count);
}

static void even(long round) {
    (void)round;
    work(count);
}

// The same work in all, on the first half of the ranks. Those are neighbours, and start on the same workers.
static void uneven(long round) {
    (void)round;
    work(rank < size / 2 ? 2 * count : 0);
}

// All wait for a rank that sleeps.
static void idle(long round) {
    if (rank == 0) usleep(250000);
    stamp(in, rank == 0 ? round : 0);
    MPI_Bcast(in, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    require_stamp(in, round);
}

// Each of the next makes `count` things, and then does away with them. They keep their handles in `in`.
#define EACH for (int i = 0; i < count; i++)

static void regions(long round) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
    EACH MPI_Win_attach(win, out + (i * 7919L + round) % count, sizeof *out);
    EACH MPI_Win_detach(win, out + i);
    MPI_Win_free(&win);
}

static void buffered(long round) {
    int bytes = count * (sizeof(double) + MPI_BSEND_OVERHEAD);
    void *room = malloc(bytes);
    stamp(out, round);
    MPI_Buffer_attach(room, bytes);
    if (rank == 0) EACH MPI_Bsend(out + i, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) EACH MPI_Recv(in + i, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) require_stamp(in, round);
    MPI_Buffer_detach(&room, &bytes);
    free(room);
}

static void cancelled(long round) {
    MPI_Request *requests = (MPI_Request *)in;
    EACH MPI_Irecv(out + i, 1, MPI_DOUBLE, rank, round % 2, MPI_COMM_WORLD, requests + i);
    EACH MPI_Cancel(requests + i);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void barriers(long round) {
    (void)round;
    MPI_Request *requests = (MPI_Request *)in;
    EACH MPI_Ibarrier(MPI_COMM_WORLD, requests + i);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void communicators(long round) {
    (void)round;
    MPI_Comm *comms = (MPI_Comm *)in;
    EACH MPI_Comm_dup(MPI_COMM_WORLD, comms + i);
    EACH MPI_Comm_free(comms + i);
}

static void datatypes(long round) {
    (void)round;
    MPI_Datatype *types = (MPI_Datatype *)in;
    EACH MPI_Type_contiguous(i + 1, MPI_INT, types + i), MPI_Type_commit(types + i);
    EACH MPI_Type_free(types + i);
}

static void attributes(long round) {
    int *keyvals = (int *)in;
    EACH MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keyvals + i, NULL);
    EACH MPI_Comm_set_attr(MPI_COMM_WORLD, keyvals[i], &round);
    EACH MPI_Comm_delete_attr(MPI_COMM_WORLD, keyvals[i]), MPI_Comm_free_keyval(keyvals + i);
}

static void keys(long round) {
    char key[MPI_MAX_INFO_KEY];
    MPI_Info info;
    MPI_Info_create(&info);
    EACH sprintf(key, "%ld", round + i), MPI_Info_set(info, key, "value");
    EACH MPI_Info_get_nthkey(info, 0, key), MPI_Info_delete(info, key);
    MPI_Info_free(&info);
}

static void codes(long round) {
    (void)round;
    int *added = (int *)in;
    EACH MPI_Add_error_code(MPI_ERR_OTHER, added + i);
    EACH MPI_Remove_error_code(added[i]);
}

static void split(long round) {
    int half;
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, (rank + round) % 2, rank, &comm);
    MPI_Comm_size(comm, &half);
    require(half == size / 2);
    MPI_Comm_free(&comm);
}

static void checked_already(void) {}

const struct operation operations[] = {
    {"posted", overtake, match_receives, post_receives},
    {"unmatched", overtake, match_sends, post_sends},
    {"even", even, checked_already},
    {"uneven", uneven, checked_already},
    {"idle", idle, checked_already},
    {"regions", regions, checked_already},
    {"buffered", buffered, checked_already},
    {"cancelled", cancelled, checked_already},
    {"barriers", barriers, checked_already},
    {"communicators", communicators, checked_already},
    {"datatypes", datatypes, checked_already},
    {"attributes", attributes, checked_already},
    {"keys", keys, checked_already},
    {"codes", codes, checked_already},
    {"split", split, checked_already},
    {0},
};
