// Threads that call MPI at the same time.
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 30 };

static MPI_Comm comms[THREADS];

static void on_each_thread(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    FOR(i, THREADS) pthread_create(&threads[i], NULL, body, (void *)(long)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
}

// Thread 0 waits in MPI for what thread 1 sends only later, so that wait must hold up nobody.
static void *listen_or_speak(void *number) {
    int value = me;
    EQ(({ int is_main; MPI_Is_thread_main(&is_main); is_main; }), 0);
    if ((long)number == 0) MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE), EQ(value, previous);
    // For longer than it takes to find a deadlock, this is the only thread that does not wait for another.
    if ((long)number == 1) usleep(200000), MPI_Send(&value, 1, MPI_INT, next, 0, WORLD);
    return NULL;
}

static void *pass_messages(void *number) {
    int tag = (long)number;
    FOR(round, ROUNDS) {
        int count = COUNTS[round % LENGTH(COUNTS)], *out = series(count, 100 * tag + round), *in = blank(count);
        MPI_Request request;
        MPI_Message message;
        MPI_Isend(out, count, MPI_INT, next, tag, WORLD, &request);
        if (round % 4) MPI_Recv(in, count, MPI_INT, previous, tag, WORLD, MPI_STATUS_IGNORE);
        else MPI_Mprobe(previous, tag, WORLD, &message, MPI_STATUS_IGNORE), MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        SERIES(in, count, 100 * tag + round);
        free(out);
    }
    return NULL;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) { FOR(i, *count) ((int *)inout)[i] += ((int *)in)[i]; }

static void *make_objects_and_reduce(void *number) {
    int thread = (long)number;
    FOR(round, ROUNDS / 3) {
        MPI_Comm comm;
        MPI_Op op;
        int count = 1 + 500 * thread, *values = series(count, thread);
        MPI_Comm_dup(comms[thread], &comm);
        MPI_Op_create(add, 1, &op);
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, round % 2 ? op : MPI_SUM, comm);
        FOR(i, count) EQ(values[i], ranks * (thread + i));
        MPI_Op_free(&op), MPI_Comm_free(&comm), free(values);
    }
    return NULL;
}

static void *get_own_errors(void *number) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm_set_errhandler(comms[(long)number], MPI_ERRORS_RETURN);
    FOR(round, ROUNDS) {
        int code = MPI_Send(text, (long)number ? 1 : -1, MPI_CHAR, (long)number ? ranks : 0, 0, comms[(long)number]);
        FAILS(code, (long)number ? MPI_ERR_RANK : MPI_ERR_COUNT);
    }
    return NULL;
}

enum { PARTITIONS = 8 * THREADS };
static MPI_Request sending, receiving;
static int outgoing[PARTITIONS], incoming[PARTITIONS];

static void *fill_partitions(void *number) {
    for (int at = (long)number; at < PARTITIONS; at += THREADS) outgoing[at] = me + at, MPI_Pready(at, sending);
    for (int at = (long)number; at < PARTITIONS; at += THREADS) {
        while (!GET(MPI_Parrived, receiving, at)) {}
        EQ(incoming[at], previous + at);
    }
    return NULL;
}

static void threads_mark_partitions_side_by_side(void) {
    MPI_Psend_init(outgoing, PARTITIONS, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &sending);
    MPI_Precv_init(incoming, PARTITIONS, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &receiving);
    FOR(round, 2) {
        MPI_Start(&sending), MPI_Start(&receiving);
        on_each_thread(fill_partitions);
        MPI_Wait(&sending, MPI_STATUS_IGNORE), MPI_Wait(&receiving, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&sending), MPI_Request_free(&receiving);
}

static MPI_Win window;

static void *count_at_rank_0(void *unused) {
    FOR(round, ROUNDS) {
        int one = 1, old;
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
    }
    return unused;
}

static void threads_share_an_epoch(void) {
    static int counter;
    MPI_Win_create(&counter, sizeof counter, sizeof counter, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    on_each_thread(count_at_rank_0);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    EQ(counter, me == 0 ? ranks * THREADS * ROUNDS : 0);
}

static MPI_Request generalized;

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static void *wait_or_complete(void *number) {
    MPI_Request copy = generalized;
    if ((long)number == 0) MPI_Wait(&copy, MPI_STATUS_IGNORE), TRUE(copy == MPI_REQUEST_NULL);
    if ((long)number == 1) usleep(10000), MPI_Grequest_complete(copy);
    return NULL;
}

int main(void) {
    EQ(GET(MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    locate(WORLD);
    FOR(i, THREADS) MPI_Comm_dup(WORLD, &comms[i]);
    RUN(on_each_thread(listen_or_speak));
    RUN(on_each_thread(pass_messages));
    RUN(on_each_thread(make_objects_and_reduce));
    RUN(threads_mark_partitions_side_by_side());
    RUN(threads_share_an_epoch());
    MPI_Grequest_start(query, release, cancel, NULL, &generalized);
    RUN(on_each_thread(wait_or_complete));
    RUN(on_each_thread(get_own_errors));
    FOR(i, THREADS) MPI_Comm_free(&comms[i]);
    return end();
}
