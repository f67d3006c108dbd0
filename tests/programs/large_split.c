// MPI_Comm_split of communicators so large that one rank sorts for all, in groups of every shape.
#include "check.h"

enum { WAYS = 7 };

static int color(int way, int rank) {
    int colors[WAYS] = {0, rank % 5, rank / 6, rank, rank * rank % 7, rank % 3 ? rank % 2 : MPI_UNDEFINED, MPI_UNDEFINED};
    return colors[way];
}

static int key(int order, int rank) {
    int keys[] = {0, -rank, rank * 37 % 11 - 5};
    return keys[order];
}

static void split_every_way(MPI_Comm parent) {
    int rank = GET(MPI_Comm_rank, parent), size = GET(MPI_Comm_size, parent), *members = blank(size);
    FOR(way, WAYS) FOR(order, 3) {
        MPI_Comm comm;
        MPI_Comm_split(parent, color(way, rank), key(order, rank), &comm);
        EQ(comm == MPI_COMM_NULL, color(way, rank) == MPI_UNDEFINED);
        if (comm == MPI_COMM_NULL) continue;
        int count = 0;
        FOR(other, size) count += color(way, other) == color(way, rank);
        EQ(GET(MPI_Comm_size, comm), count);
        MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
        FOR(i, count) EQ(color(way, members[i]), color(way, rank));
        FOR(i, count - 1) {
            int step = key(order, members[i + 1]) - key(order, members[i]);
            TRUE(step > 0 || (step == 0 && members[i] < members[i + 1]));
        }
        MPI_Comm_free(&comm);
    }
    free(members);
}

int main(void) {
    begin();
    split_every_way(WORLD);
    MPI_Comm reversed, again;
    MPI_Comm_split(WORLD, 0, -me, &reversed);
    split_every_way(reversed);
    MPI_Comm_split(reversed, 0, me, &again);
    EQ(GET(MPI_Comm_compare, WORLD, again), MPI_CONGRUENT);
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&again);
    return end();
}
