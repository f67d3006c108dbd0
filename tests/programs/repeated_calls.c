// A call that repeats an earlier one takes the fast path, with the same results and the same
// errors.
#include "check.h"

#define ROUNDS 3

static void messages(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    // Eager sizes, from those that fit in a header cell to those in the payload ring, at every
    // alignment.
    FOR(bytes, 34) FOR(skew, 4) {
        char out[40], in[40];
        FOR(i, 40) out[i] = bytes + me + i, in[i] = -1;
        MPI_Irecv(in + skew, 36, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests);
        MPI_Isend(out + skew / 2 * 4, bytes, MPI_CHAR, next, bytes, WORLD, requests + 1);
        MPI_Waitall(2, requests, statuses);
        INTS(((int[]){statuses->MPI_SOURCE, statuses->MPI_TAG, GET(MPI_Get_count, statuses, MPI_CHAR)}), previous, bytes, bytes);
        FOR(i, 40) EQ(in[i], i >= skew && i < skew + bytes ? bytes + previous + i - skew + skew / 2 * 4 : -1);
        TRUE(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    }
    int out[2] = {1, 2}, in[2] = {0, GUARD};
    FAILS(MPI_Send(out, 1, MPI_INT, ranks, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(out, 1, MPI_INT, next, -1, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send(out, -1, MPI_INT, next, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Isend(NULL, 1, MPI_INT, next, 0, WORLD, requests), MPI_ERR_BUFFER);
    FAILS(MPI_Isend(out, 1, MPI_INT, next, 0, WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Irecv(in, 1, MPI_INT, ranks, 0, WORLD, requests), MPI_ERR_RANK);
    FAILS(MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, NULL), MPI_ERR_ARG);
    FOR(round, ROUNDS) {
        MPI_Isend(out, 2, MPI_INT, next, 0, WORLD, requests);
        if (round > 0) MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, requests + 1);
        FAILS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
        EQ(in[1], GUARD);
    }
}

// Long enough for the sender to copy a part, in blocks that do not divide its pieces.
static void long_messages(void) {
    enum { BLOCKS = 30011, BLOCK = 3, STRIDE = 5 };
    MPI_Datatype blocks;
    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_INT, &blocks);
    MPI_Type_commit(&blocks);
    FOR(round, 8 * ROUNDS) {
        int from = round % 2, spread_out = round / 2 % 2, spread_in = round / 4 % 2;
        int *data = series(BLOCKS * STRIDE, me == from ? round : -BLOCKS * STRIDE);
        if (me == from) MPI_Send(data, spread_out ? 1 : BLOCKS * BLOCK, spread_out ? blocks : MPI_INT, !from, 0, WORLD);
        if (me == !from) {
            MPI_Recv(data, spread_in ? 1 : BLOCKS * BLOCK, spread_in ? blocks : MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
            FOR(i, BLOCKS * STRIDE) {
                int nth = spread_in ? (i % STRIDE < BLOCK ? i / STRIDE * BLOCK + i % STRIDE : -1) : (i < BLOCKS * BLOCK ? i : -1);
                EQ(data[i], nth < 0 ? i - BLOCKS * STRIDE : round + (spread_out ? nth / BLOCK * STRIDE + nth % BLOCK : nth));
            }
        }
        free(data);
    }
    MPI_Type_free(&blocks);
}

static void collectives(void) {
    FOR(round, ROUNDS) {
        FOR(i, LENGTH(COUNTS)) {
            int *data = me == round % ranks ? series(COUNTS[i], round) : blank(COUNTS[i]);
            MPI_Bcast(data, COUNTS[i], MPI_INT, round % ranks, WORLD);
            SERIES(data, COUNTS[i], round);
        }
        int mine = me + round, *all = blank(ranks), *each = series(ranks, me * ranks);
        MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, WORLD);
        FOR(peer, ranks) EQ(all[peer], peer + round);
        MPI_Alltoall(each, 1, MPI_INT, all, 1, MPI_INT, WORLD);
        FOR(peer, ranks) EQ(all[peer], peer * ranks + me);
        MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MAX, WORLD);
        EQ(mine, ranks - 1 + round);
        FAILS(MPI_Bcast(&mine, 1, MPI_INT, ranks, WORLD), MPI_ERR_ROOT);
        FAILS(MPI_Allreduce(&mine, &mine, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        FAILS(MPI_Allreduce(&mine, all, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
        FAILS(MPI_Allgather(all + me, 1, MPI_INT, all, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
        EQ(all[ranks], GUARD);
        free(all);
        free(each);
    }
}

static void windows(void) {
    int exposed[] = {GUARD, me, 0, GUARD}, one = 1, got;
    MPI_Win win;
    MPI_Win_create(exposed + 1, 2 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    // Enough for some unlocks to yield to other ranks.
    FOR(round, 300) {
        int refused = 7, old;
        MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, next, 0, win);
        FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
        MPI_Get(&got, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        FAILS(MPI_Get(&refused, 1, MPI_INT, next, 2, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
        FAILS(MPI_Put(&one, 1, MPI_INT, next, 2, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
        TRUE(MPI_Put(&one, 1, MPI_INT, next, -1, 1, MPI_INT, win) != MPI_SUCCESS);
        MPI_Fetch_and_op(&one, &old, MPI_INT, next, 1, MPI_SUM, win);
        FAILS(MPI_Fetch_and_op(&one, &refused, MPI_INT, next, 2, MPI_SUM, win), MPI_ERR_RMA_RANGE);
        MPI_Win_flush(next, win);
        FAILS(MPI_Win_flush(me, win), MPI_ERR_RMA_SYNC);
        MPI_Win_unlock(next, win);
        FAILS(MPI_Fetch_and_op(&one, &refused, MPI_INT, next, 1, MPI_SUM, win), MPI_ERR_RMA_SYNC);
        FAILS(MPI_Get(&refused, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
        FAILS(MPI_Win_lock(MPI_LOCK_SHARED, MPI_ANY_SOURCE, 0, win), MPI_ERR_RANK);
        FAILS(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win), MPI_ERR_RANK);
        INTS(((int[]){got, old, refused}), next, round, 7);
    }
    MPI_Win_free(&win);
    INTS(exposed, GUARD, me, 300, GUARD);
}

int main(void) {
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    RUN(messages());
    RUN(long_messages());
    RUN(collectives());
    RUN(windows());
    return end();
}
