// The collectives that move data, in every form, in place and not, with several roots and sizes.
#include "forms.h"

static MPI_Comm comm;

static void bcast(int count, int root) {
    int *data = me == root ? series(count, root) : blank(count);
    CALL(Bcast, bcast, data, count, MPI_INT, root, comm);
    SERIES(data, count, root);
}

// Every other int at the root, and contiguous ints elsewhere.
static void bcast_with_unlike_types(int count, int root) {
    MPI_Datatype spaced;
    MPI_Type_vector(count, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    int *data = me == root ? series(2 * count, 0) : blank(count);
    CALL(Bcast, bcast, data, me == root ? 1 : count, me == root ? spaced : MPI_INT, root, comm);
    FOR(i, count) EQ(data[i], me == root ? i : 2 * i);
    MPI_Type_free(&spaced);
    free(data);
}

static void even_blocks(int count, int root, int in_place) {
    int total = ranks * count, *mine = series(count, me * count), *all = blank(total);
    int here = in_place && me == root;
    if (here) memcpy(all + me * count, mine, count * sizeof *all);
    CALL(Gather, gather, here ? MPI_IN_PLACE : mine, count, MPI_INT, me == root ? all : NULL, count, MPI_INT, root, comm);
    if (me == root) FOR(i, total) EQ(all[i]++, i);

    CALL(Scatter, scatter, me == root ? all : NULL, count, MPI_INT, here ? MPI_IN_PLACE : mine, count, MPI_INT, root, comm);
    if (here) memcpy(mine, all + me * count, count * sizeof *all);
    free(all);

    all = blank(total);
    if (in_place) memcpy(all + me * count, mine, count * sizeof *all);
    CALL(Allgather, allgather, in_place ? MPI_IN_PLACE : mine, count, MPI_INT, all, count, MPI_INT, comm);
    SERIES(mine, count, me * count + 1);
    SERIES(all, total, 1);
}

// Blocks of different lengths lie in reverse order, with gaps that stay as they are.
static void uneven_blocks(int count, int root, int in_place) {
    int slot = count + 3, total = ranks * slot, here = in_place && me == root;
    ARRAYS(counts, MPI_Count, ranks, peer % 3 == 1 ? 0 : count + peer % 3);
    ARRAYS(places, MPI_Aint, ranks, (ranks - 1 - peer) * slot);
    int own = counts[me], *mine = series(own, places[me]), *all = series(total, 0);

    FOR(peer, ranks) if (peer != me || !here) memset(all + places[peer], 0, counts[peer] * sizeof *all);
    CALL(Gatherv, gatherv, here ? MPI_IN_PLACE : mine, own, MPI_INT, all, me == root ? BY_WIDTH(counts) : NULL,
         me == root ? BY_WIDTH(places) : NULL, MPI_INT, root, comm);
    if (me == root) FOR(i, total) EQ(all[i], i);

    if (!here) memset(mine, 0, own * sizeof *mine);
    CALL(Scatterv, scatterv, all, me == root ? BY_WIDTH(counts) : NULL, BY_WIDTH(places), MPI_INT,
         here ? MPI_IN_PLACE : mine, own, MPI_INT, root, comm);

    FOR(peer, ranks) memset(all + places[peer], 0, counts[peer] * sizeof *all);
    if (in_place) memcpy(all + places[me], mine, own * sizeof *all);
    CALL(Allgatherv, allgatherv, in_place ? MPI_IN_PLACE : mine, own, MPI_INT, all, BY_WIDTH(counts), BY_WIDTH(places), MPI_INT, comm);
    SERIES(mine, own, places[me]);
    SERIES(all, total, 0);
}

static int item(int from, int to, int i) { return (from * 64 + to) * 200000 + i; }

static void all_to_all(int count, int in_place) {
    int slot = count + 2, *out = blank(ranks * slot), *in = blank(ranks * slot), *source = in_place ? in : out;
    const void *send = in_place ? MPI_IN_PLACE : out;
    FOR(peer, ranks) FOR(i, count) source[peer * count + i] = item(me, peer, i);
    CALL(Alltoall, alltoall, send, count, MPI_INT, in, count, MPI_INT, comm);
    FOR(peer, ranks) FOR(i, count) EQ(in[peer * count + i], item(peer, me, i));

    ARRAYS(counts, MPI_Count, ranks, count + (me + peer) % 3);
    ARRAYS(places, MPI_Aint, ranks, (ranks - 1 - peer) * slot);
    ARRAYS(bytes, MPI_Aint, ranks, places[peer] * sizeof(int));
    MPI_Datatype types[ranks];
    FOR(peer, ranks) types[peer] = (me + peer) % 2 ? MPI_INT : MPI_UNSIGNED;
    FOR(typed, 2) {
        memset(in, 0, ranks * slot * sizeof *in);
        FOR(peer, ranks) FOR(i, counts[peer]) source[places[peer] + i] = item(me, peer, i);
        void *sent = in_place ? NULL : BY_WIDTH(counts);
        if (typed) CALL(Alltoallw, alltoallw, send, sent, BY_WIDTH(bytes), types, in, BY_WIDTH(counts), BY_WIDTH(bytes), types, comm);
        else CALL(Alltoallv, alltoallv, send, sent, BY_WIDTH(places), MPI_INT, in, BY_WIDTH(counts), BY_WIDTH(places), MPI_INT, comm);
        FOR(peer, ranks) FOR(i, slot) EQ(in[places[peer] + i], i < counts[peer] ? item(peer, me, i) : 0);
    }
    EQ(in[ranks * slot], GUARD);
    free(out), free(in);
}

// No rank leaves the barrier until the last has come.
static void barrier(void) {
    MPI_Request request;
    int done;
    if (me == 0) FOR(i, ranks - 1) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Ibarrier(comm, &request);
    if (me != 0) {
        FOR(i, 10) MPI_Test(&request, &done, MPI_STATUS_IGNORE), EQ(done, 0);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (form = 0; form < LARGE_BLOCKING; form++) THREE_FORMS(Barrier, barrier, , comm);
}

// Many in flight at once, completed from the last to the first; a persistent one is restarted.
static void overlapping(void) {
    enum { AT_ONCE = 40 };
    MPI_Request requests[AT_ONCE], again;
    int cells[AT_ONCE], cell;
    MPI_Bcast_init(&cell, 1, MPI_INT, 0, comm, MPI_INFO_NULL, &again);
    FOR(i, AT_ONCE) cells[i] = me, MPI_Ibcast(&cells[i], 1, MPI_INT, i % ranks, comm, &requests[i]);
    for (int i = AT_ONCE - 1; i >= 0; i--) {
        cell = me + i;
        MPI_Start(&again);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Wait(&again, MPI_STATUS_IGNORE);
        TRUE(cells[i] == i % ranks && cell == i);
    }
    MPI_Request_free(&again);
}

int main(void) {
    begin();
    // Ranks in reverse, so that mixing them up with the world's shows.
    MPI_Comm_split(WORLD, 0, -me, &comm);
    locate(comm);
    barrier();
    overlapping();
    for (form = 0; form < FORMS; form++) FOR(size, LENGTH(COUNTS)) {
        int count = COUNTS[size], root = (form + size) % ranks;
        if (count == LARGEST && form > NONBLOCKING) continue;
        bcast(count, root);
        bcast_with_unlike_types(count, root);
        FOR(in_place, 2) {
            even_blocks(count, root, in_place);
            uneven_blocks(count, root, in_place);
            all_to_all(count, in_place);
        }
    }
    MPI_Comm_free(&comm);
    return end();
}
