// Every wait and test form, persistent and generalized requests, cancelling and freeing.
#include "check.h"

#define EMPTY(status) STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0)

static void null_and_inactive(void) {
    MPI_Request list[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int index, flag, count, indices[2], cell;
    MPI_Recv_init(&cell, 1, MPI_INT, 0, 0, WORLD, &list[1]);
    FOR(i, 2) {
        memset(statuses, 1, sizeof statuses);
        MPI_Wait(&list[i], &statuses[0]);
        MPI_Test(&list[i], &flag, &statuses[1]);
        EQ(flag, 1);
        EMPTY(statuses[0]);
        EMPTY(statuses[1]);
        EQ(GET(MPI_Test_cancelled, &statuses[0]), 0);
    }
    memset(statuses, 1, sizeof statuses);
    MPI_Waitall(2, list, statuses);
    FOR(i, 2) EMPTY(statuses[i]);
    MPI_Waitany(2, list, &index, MPI_STATUS_IGNORE);
    EQ(index, MPI_UNDEFINED);
    MPI_Testany(2, list, &index, &flag, MPI_STATUS_IGNORE);
    TRUE(flag && index == MPI_UNDEFINED);
    MPI_Waitsome(2, list, &count, indices, statuses);
    EQ(count, MPI_UNDEFINED);
    MPI_Testsome(0, NULL, &count, NULL, MPI_STATUSES_IGNORE);
    EQ(count, MPI_UNDEFINED);
    MPI_Testall(0, NULL, &flag, MPI_STATUSES_IGNORE);
    EQ(flag, 1);
    MPI_Request_free(&list[1]);
}

enum { WAITANY, TESTANY, WAITSOME, TESTSOME, WAITALL, TESTALL, FORMS, MANY = 300 };

// Completes `n` receives, of which every third is null, and sees each exactly once.
static void completion_form(int form, int n) {
    MPI_Request list[MANY];
    MPI_Status statuses[MANY];
    int in[MANY], seen[MANY] = {0}, indices[MANY], left = 0, flag, count;
    FOR(i, n) {
        list[i] = MPI_REQUEST_NULL;
        if (i % 3 != 1) MPI_Irecv(&in[i], 1, MPI_INT, previous, i, WORLD, &list[i]), left++;
    }
    MPI_Testall(n, list, &flag, statuses);
    EQ(flag, 0);
    MPI_Testany(n, list, indices, &flag, statuses);
    TRUE(!flag && indices[0] == MPI_UNDEFINED);
    MPI_Testsome(n, list, &count, indices, statuses);
    EQ(count, 0);
    MPI_Barrier(WORLD);
    for (int i = n - 1; i >= 0; i--)
        if (i % 3 != 1) MPI_Send(&i, 1, MPI_INT, next, i, WORLD);

    while (left > 0) {
        count = flag = 1;
        if (form == WAITANY) MPI_Waitany(n, list, indices, statuses);
        if (form == TESTANY) MPI_Testany(n, list, indices, &count, statuses);
        if (form == WAITSOME) MPI_Waitsome(n, list, &count, indices, statuses);
        if (form == TESTSOME) MPI_Testsome(n, list, &count, indices, statuses);
        if (form == WAITALL) MPI_Waitall(n, list, statuses);
        if (form == TESTALL) MPI_Testall(n, list, &flag, statuses);
        if (form >= WAITALL) FOR(i, count = flag * n) indices[i] = i;
        FOR(k, count) {
            int i = indices[k];
            TRUE(list[i] == MPI_REQUEST_NULL && !seen[i]++);
            if (i % 3 == 1) EMPTY(statuses[k]);
            else { STATUS(statuses[k], previous, i, 1); EQ(in[i], i); left--; }
        }
    }
}

static void peeking_keeps_the_request(void) {
    MPI_Request list[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int in, flag, index, count;
    MPI_Irecv(&in, 1, MPI_INT, previous, 1, WORLD, &list[1]);
    MPI_Send(&me, 1, MPI_INT, next, 1, WORLD);
    do MPI_Request_get_status(list[1], &flag, statuses);
    while (!flag);
    STATUS(statuses[0], previous, 1, 1);
    MPI_Request_get_status_any(2, list, &index, &flag, statuses);
    TRUE(flag && index == 1);
    MPI_Request_get_status_some(2, list, &count, &index, statuses);
    TRUE(count == 1 && index == 1);
    MPI_Request_get_status_all(2, list, &flag, statuses);
    STATUS(statuses[1], previous, 1, 1);
    MPI_Wait(&list[1], statuses);
    STATUS(statuses[0], previous, 1, 1);
}

static void persistent(int count) {
    int *out = blank(count), *in = blank(count);
    MPI_Request pair[2];
    MPI_Recv_init(in, count, MPI_INT, previous, 2, WORLD, &pair[0]);
    MPI_Send_init_c(out, count, MPI_INT, next, 2, WORLD, &pair[1]);
    FOR(round, 3) {
        FOR(i, count) out[i] = me + round + i;
        MPI_Startall(2, pair);
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        FOR(i, count) EQ(in[i], previous + round + i);
    }
    FOR(i, 2) MPI_Request_free(&pair[i]);
    free(out), free(in);
}

static void cancel_and_free(int count) {
    int *out = series(count, me), *in = blank(count);
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(in, count, MPI_INT, previous, 3, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    EQ(GET(MPI_Test_cancelled, &status), 1);
    MPI_Barrier(WORLD);
    MPI_Isend(out, count, MPI_INT, next, 3, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, count, MPI_INT, previous, 3, WORLD, &status);
    EQ(GET(MPI_Test_cancelled, &status), 0);
    SERIES(in, count, previous);
    MPI_Barrier(WORLD);
    free(out);
}

struct calls { int queries, frees, cancels; };

static int query(void *state, MPI_Status *status) {
    ((struct calls *)state)->queries++;
    MPI_Status_set_source(status, 4);
    MPI_Status_set_tag(status, 5);
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 6);
}

static int release(void *state) { return ((struct calls *)state)->frees++, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return ((struct calls *)state)->cancels += 1 + 10 * !!complete, MPI_SUCCESS; }

static void generalized(void) {
    struct calls calls = {0};
    MPI_Request request, copy;
    MPI_Status status;
    int flag;
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Test(&request, &flag, &status);
    MPI_Cancel(&request);
    TRUE(!flag && calls.queries == 0 && calls.cancels == 1);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &flag, &status);
    TRUE(flag && calls.queries == 1 && calls.frees == 0 && calls.cancels == 12);
    MPI_Waitall(1, &request, &status);
    TRUE(request == MPI_REQUEST_NULL && calls.queries == 2 && calls.frees == 1);
    STATUS(status, 4, 5, 6);
    TRUE(GET(MPI_Status_get_source, &status) == 4 && GET(MPI_Status_get_tag, &status) == 5);

    // Freed first, it goes when it is completed.
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    copy = request;
    MPI_Request_free(&request);
    EQ(calls.frees, 1);
    MPI_Grequest_complete(copy);
    TRUE(calls.queries == 2 && calls.frees == 2);
}

// Each partition that holds data arrives while the later ones are not yet ready.
static void partitioned(int count) {
    enum { PARTS = 4 };
    int *out = series(PARTS * count, me), *in = blank(PARTS * count), last = 3;
    MPI_Request pair[2];
    MPI_Psend_init(out, PARTS, count, MPI_INT, next, 9, WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(in, PARTS, count, MPI_INT, previous, 9, WORLD, MPI_INFO_NULL, &pair[1]);
    MPI_Startall(2, pair);
    MPI_Pready_range(1, 2, pair[0]);
#ifdef RMPI_MPI_H // The standard lets an implementation hold partitions back.
    while (count && !GET(MPI_Parrived, pair[1], 2)) continue;
    FOR(i, count) EQ(in[2 * count + i], previous + 2 * count + i);
    if (count) EQ(GET(MPI_Parrived, pair[1], 0), 0);
    MPI_Barrier(WORLD);
#endif
    MPI_Pready(0, pair[0]);
    MPI_Pready_list(1, &last, pair[0]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    FOR(i, 2) MPI_Request_free(&pair[i]);
    SERIES(in, PARTS * count, previous);
    free(out);
}

int main(void) {
    begin();
    RUN(null_and_inactive());
    FOR(form, FORMS) {
        RUN(completion_form(form, 5));
        RUN(completion_form(form, MANY));
    }
    RUN(peeking_keeps_the_request());
    RUN(generalized());
    FOR(i, LENGTH(COUNTS)) {
        RUN(persistent(COUNTS[i]));
        RUN(cancel_and_free(COUNTS[i]));
        RUN(partitioned(COUNTS[i]));
    }
    return end();
}
