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

static void checked_already(void) {}

const struct operation operations[] = {
    {"posted", overtake, match_receives, post_receives},
    {"unmatched", overtake, match_sends, post_sends},
    {"even", even, checked_already},
    {"uneven", uneven, checked_already},
    {"idle", idle, checked_already},
    {0},
};
