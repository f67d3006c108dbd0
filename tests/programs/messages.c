// Point-to-point: the four modes in each form, exchanges, wildcards, order and probes.
#include "check.h"

typedef int Blocking(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Requesting(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
static Blocking *const SENDS[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
static Requesting *const ISENDS[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
static Requesting *const INITS[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};

static void modes(int count) {
    int *out = series(count, me);
    FOR(mode, 4) FOR(form, 3) {
        int *in = blank(count);
        MPI_Request receive, send = MPI_REQUEST_NULL;
        MPI_Status status;
        MPI_Irecv(in, count, MPI_INT, previous, mode, WORLD, &receive);
        MPI_Barrier(WORLD);
        if (form == 0) SENDS[mode](out, count, MPI_INT, next, mode, WORLD);
        if (form == 1) ISENDS[mode](out, count, MPI_INT, next, mode, WORLD, &send);
        if (form == 2) INITS[mode](out, count, MPI_INT, next, mode, WORLD, &send), MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, &status);
        if (form == 2) MPI_Request_free(&send);
        TRUE(send == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
        STATUS(status, previous, mode, count);
        SERIES(in, count, previous);
    }
    SERIES(out, count, me);
}

static void exchanges(int count) {
    int *out = series(count, me), *in = blank(count);
    MPI_Status status;
    MPI_Request request;
    MPI_Sendrecv(out, count, MPI_INT, next, 1, in, count, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status);
    STATUS(status, previous, 1, count);
    MPI_Sendrecv_replace_c(in, count, MPI_INT, previous, 2, next, 2, WORLD, &status);
    STATUS(status, next, 2, count);
    SERIES(in, count, me);

    in = blank(count);
    MPI_Isendrecv_c(out, count, MPI_INT, previous, 3, in, count, MPI_INT, next, 3, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    SERIES(in, count, next);
    MPI_Isendrecv_replace(out, count, MPI_INT, next, 4, previous, 4, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    SERIES(out, count, previous);
}

// Messages of mixed sizes from each sender arrive in the order in which they were sent.
static void order(void) {
    enum { MESSAGES = 30 };
    int *out = series(LARGEST, me), *in = blank(LARGEST), *seen = calloc(ranks, sizeof *seen);
    MPI_Request sends[MESSAGES];
    FOR(i, MESSAGES) MPI_Isend(out, COUNTS[i * 5 % LENGTH(COUNTS)], MPI_INT, 0, i, WORLD, &sends[i]);
    FOR(i, me == 0 ? ranks * MESSAGES : 0) {
        MPI_Status status;
        MPI_Recv_c(in, LARGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        int source = status.MPI_SOURCE, nth = seen[source]++, count = COUNTS[nth * 5 % LENGTH(COUNTS)];
        STATUS(status, source, nth, count);
        if (count) EQ(in[count - 1], source + count - 1);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    free(out), free(in), free(seen);
}

// Far more than fits a mailbox, received by tag from the last to the first.
static void flood(void) {
    enum { MESSAGES = 1500, EACH = 1000 };
    int *out = series(MESSAGES + EACH, me);
    static MPI_Request sends[MESSAGES];
    FOR(i, MESSAGES) MPI_Isend(out + i, EACH, MPI_INT, next, i, WORLD, &sends[i]);
    for (int i = MESSAGES - 1; i >= 0; i--) {
        int *in = blank(EACH);
        MPI_Recv(in, EACH, MPI_INT, previous, i, WORLD, MPI_STATUS_IGNORE);
        SERIES(in, EACH, previous + i);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    free(out);
}

static void probes(int count) {
    int *out = series(count + 4, me), found;
    MPI_Request sends[4], receive;
    MPI_Message first, second;
    MPI_Status status;
    FOR(i, 4) MPI_Isend(out + i, count, MPI_INT, next, 5, WORLD, &sends[i]);
    MPI_Iprobe(MPI_ANY_SOURCE, 6, WORLD, &found, &status);
    EQ(found, 0);

    MPI_Mprobe(MPI_ANY_SOURCE, 5, WORLD, &first, &status);
    STATUS(status, previous, 5, count);
    do MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &found, &second, &status);
    while (!found);
    STATUS(status, previous, 5, count);

    // Messages that a matched probe has taken are hidden from other probes and receives.
    FOR(i, 2) {
        int *in = blank(count);
        if (i == 0) MPI_Probe(previous, MPI_ANY_TAG, WORLD, &status);
        else do MPI_Iprobe(MPI_ANY_SOURCE, 5, WORLD, &found, &status); while (!found);
        STATUS(status, previous, 5, count);
        MPI_Recv(in, count, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
        SERIES(in, count, previous + 2 + i);
    }
    int *a = blank(count), *b = blank(count);
    MPI_Mrecv(b, count, MPI_INT, &second, &status);
    STATUS(status, previous, 5, count);
    MPI_Imrecv(a, count, MPI_INT, &first, &receive);
    TRUE(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    SERIES(a, count, previous);
    SERIES(b, count, previous + 1);
    MPI_Waitall(4, sends, MPI_STATUSES_IGNORE);
    free(out);
}

static void synchronous_waits_for_its_receive(void) {
    int in = -1, done;
    MPI_Request send;
    MPI_Issend(&me, 1, MPI_INT, next, 7, WORLD, &send);
    FOR(i, 20) MPI_Test(&send, &done, MPI_STATUS_IGNORE), EQ(done, 0);
    MPI_Barrier(WORLD);
    MPI_Recv(&in, 1, MPI_INT, previous, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    EQ(in, previous);
}

// A buffered send completes with no receive posted, and its data may then change.
static void buffered(MPI_Comm comm) {
    int *out = series(LARGEST, me), *in = blank(LARGEST);
    MPI_Bsend(out, LARGEST, MPI_INT, next, 8, comm);
    memset(out, 0, LARGEST * sizeof *out);
    MPI_Barrier(comm);
    MPI_Recv(in, LARGEST, MPI_INT, previous, 8, comm, MPI_STATUS_IGNORE);
    SERIES(in, LARGEST, previous);
    free(out);
}

int main(void) {
    begin();
    int size = 3 * (LARGEST * sizeof(int) + MPI_BSEND_OVERHEAD), detached_size;
    void *room = malloc(size), *detached;
    MPI_Buffer_attach(room, size);
    FOR(i, LENGTH(COUNTS)) {
        RUN(modes(COUNTS[i]));
        RUN(exchanges(COUNTS[i]));
        RUN(probes(COUNTS[i]));
    }
    RUN(order());
    RUN(flood());
    RUN(synchronous_waits_for_its_receive());
    RUN(buffered(WORLD));
    MPI_Buffer_flush();
    MPI_Buffer_detach(&detached, &detached_size);
    TRUE(detached == room && detached_size == size);

    MPI_Request flush;
    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    RUN(buffered(WORLD));
    MPI_Comm_iflush_buffer(WORLD, &flush);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(WORLD, &detached, &detached_size);
    TRUE(detached == MPI_BUFFER_AUTOMATIC);
    return end();
}
