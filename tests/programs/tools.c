// MPI_T: what it lists, that each control variable changes what MPI does, and that each performance variable counts.
#include "check.h"

static MPI_T_pvar_session session;

static MPI_T_cvar_handle control(const char *name, MPI_Comm comm) {
    MPI_T_cvar_handle handle;
    EQ(GET(MPI_T_cvar_handle_alloc, GET(MPI_T_cvar_get_index, name), &comm, &handle), 1);
    return handle;
}

static int set(MPI_T_cvar_handle handle, int value) { return MPI_T_cvar_write(handle, &value); }

static MPI_T_pvar_handle measure(const char *name, int var_class) {
    MPI_T_pvar_handle handle;
    EQ(GET(MPI_T_pvar_handle_alloc, session, GET(MPI_T_pvar_get_index, name, var_class), NULL, &handle), 1);
    return handle;
}

static long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value = -1;
    EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

static void listing(void) {
    int indices[32], seen[2] = {0, 0};
    char name[64], description[200];
    FOR(category, GET(MPI_T_category_get_num)) {
        int length = sizeof name, counts[3];
        MPI_T_category_get_info(category, name, &length, NULL, NULL, counts, counts + 1, counts + 2);
        EQ(GET(MPI_T_category_get_index, name), category);
        MPI_T_category_get_cvars(category, LENGTH(indices), indices);
        FOR(i, counts[0]) {
            int lengths[] = {sizeof name, sizeof description}, bind, scope;
            MPI_Datatype type;
            MPI_T_cvar_get_info(indices[i], name, lengths, NULL, &type, NULL, description, lengths + 1, &bind, &scope);
            EQ(GET(MPI_T_cvar_get_index, name), indices[i]);
            EQ(lengths[1], strlen(description) + 1);
            TRUE(type == MPI_INT && (bind == MPI_T_BIND_MPI_COMM) == (scope == MPI_T_SCOPE_GROUP_EQ));
        }
        MPI_T_category_get_pvars(category, LENGTH(indices), indices);
        FOR(i, counts[1]) {
            int var_class;
            length = sizeof name;
            MPI_T_pvar_get_info(indices[i], name, &length, NULL, &var_class, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
            EQ(GET(MPI_T_pvar_get_index, name, var_class), indices[i]);
        }
        seen[0] += counts[0], seen[1] += counts[1];
    }
    INTS(seen, GET(MPI_T_cvar_get_num), GET(MPI_T_pvar_get_num));

    int index = GET(MPI_T_cvar_get_index, "eager_limit"), length = 0;
    MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    EQ(length, sizeof "eager_limit");
    length = 6;
    MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    TEXT(name, "eager");
}

// None of these ends the job, although every error handler is MPI_ERRORS_ARE_FATAL.
static void refusals(void) {
    int number;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm none = MPI_COMM_NULL;
    MPI_T_cvar_handle limit = control("eager_limit", none), freed = limit;
    FAILS(set(limit, 16385), MPI_T_ERR_INVALID);
    FAILS(set(limit, -2), MPI_T_ERR_INVALID);
    FAILS(set(control("unexpected_limit", none), 1 << 30), MPI_T_ERR_INVALID);
    FAILS(set(control("coll_tuned_priority", WORLD), -1), MPI_T_ERR_INVALID);
    FAILS(MPI_T_cvar_read(limit, NULL), MPI_T_ERR_INVALID);
    MPI_T_cvar_handle_free(&limit);
    TRUE(limit == MPI_T_CVAR_HANDLE_NULL);
    FAILS(set(freed, 1), MPI_T_ERR_INVALID_HANDLE);
    FAILS(MPI_T_cvar_handle_alloc(GET(MPI_T_cvar_get_index, "coll_tuned_priority"), &none, &limit, &number), MPI_T_ERR_INVALID_HANDLE);
    FAILS(MPI_T_cvar_handle_alloc(-1, NULL, &limit, &number), MPI_T_ERR_INVALID_INDEX);
    FAILS(MPI_T_pvar_get_index("eager_bytes_sent", MPI_T_PVAR_CLASS_TIMER, &number), MPI_T_ERR_INVALID_NAME);
    FAILS(MPI_T_event_get_index("any", &number), MPI_T_ERR_INVALID_NAME);

    MPI_T_pvar_handle level = measure("posted_recvq_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_session other;
    FAILS(MPI_T_pvar_start(session, level), MPI_T_ERR_PVAR_NO_STARTSTOP);
    FAILS(MPI_T_pvar_reset(session, level), MPI_T_ERR_PVAR_NO_WRITE);
    FAILS(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, text), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_session_create(&other);
    FAILS(MPI_T_pvar_read(other, level, text), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_session_free(&other);
    FAILS(MPI_T_pvar_stop(other, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
    MPI_Error_string(MPI_T_ERR_INVALID_SESSION, text, &number);
    TEXT(text, "invalid performance session");
}

static void pass_on(int count) {
    int *sent = series(count, me), *got = blank(count);
    MPI_Sendrecv(sent, count, MPI_INT, next, 0, got, count, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    SERIES(got, count, previous);
    free(sent);
}

static void protocols(int is_eager_possible) {
    MPI_T_cvar_handle limit = control("eager_limit", MPI_COMM_NULL);
    MPI_T_pvar_handle eager = measure("eager_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle eager_bytes = measure("eager_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle other = measure("rendezvous_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle other_bytes = measure("rendezvous_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    pass_on(1);
    EQ(value_of(eager) + value_of(other), 0);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    // The limit, the ints of a message, and whether it goes eagerly.
    static const int cases[][3] = {{16384, 4096, 1}, {16384, 4097, 0}, {8, 2, 1}, {8, 3, 0}, {-1, 0, 0}, {16384, 5, 1}};
    FOR(i, LENGTH(cases)) {
        int count = cases[i][1], is_eager = cases[i][2] && is_eager_possible;
        EQ(set(limit, cases[i][0]), MPI_SUCCESS);
        EQ(GET(MPI_T_cvar_read, limit), cases[i][0]);
        MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
        pass_on(count);
        EQ(value_of(eager), is_eager);
        EQ(value_of(other), !is_eager);
        EQ(value_of(is_eager ? eager_bytes : other_bytes), 4 * count);
    }

    unsigned long long value = 100;
    MPI_T_pvar_write(session, other, &value);
    pass_on(5000);
    MPI_T_pvar_stop(session, other);
    pass_on(5000);
    MPI_T_pvar_start(session, other);
    pass_on(5000);
    MPI_T_pvar_readreset(session, other, &value);
    EQ(value, 102);
    EQ(value_of(other), 0);
}

// On one rank, before any other can have sent to it.
static void queues(int is_eager_possible) {
    MPI_T_pvar_handle posted = measure("posted_recvq_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle unexpected = measure("unexpected_recvq_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle bytes = measure("unexpected_recvq_bytes", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle arrivals = measure("unexpected_recvq_arrivals", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_cvar_handle limit = control("unexpected_limit", MPI_COMM_NULL);
    int usual = GET(MPI_T_cvar_read, limit);
    static char sent[1000], got[3][1000];
    MPI_Request requests[3];
    MPI_T_pvar_start(session, arrivals);
    FOR(i, 3) MPI_Irecv(got[i], 1000, MPI_CHAR, me, i, WORLD, requests + i);
    EQ(value_of(posted), 3);
    FOR(i, 3) MPI_Send(sent, 1000, MPI_CHAR, me, i, WORLD);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EQ(value_of(posted) + value_of(arrivals), 0);

    // The second message passes the limit, so the third waits with its sender.
    set(limit, 1500);
    FOR(i, 3) {
        MPI_Isend(sent, 1000, MPI_CHAR, me, i, WORLD, requests + i);
        MPI_Probe(me, i, WORLD, MPI_STATUS_IGNORE);
        EQ(value_of(unexpected), i + 1);
    }
    EQ(value_of(bytes) / 1000, is_eager_possible ? 2 : 0);
    FOR(i, 3) MPI_Recv(got[i], 1000, MPI_CHAR, me, i, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EQ(value_of(unexpected) + value_of(bytes), 0);
    EQ(value_of(arrivals), 3);
    set(limit, usual);
}

// On 4 or 5 ranks, the root of the linear broadcast sends one message more than that of a binomial tree.
static void collectives(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_T_pvar_handle eager = measure("eager_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle other = measure("rendezvous_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_cvar_handle basic = control("coll_basic_priority", comm);
    EQ(GET(MPI_T_cvar_read, basic), 10);
    set(control("coll_hierarchical_priority", comm), 0);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    int usual = 0;
    FOR(round, 6) {
        int is_linear = round / 2 == 1, value = me ? -1 : round;
        if (round % 2 == 0) set(basic, is_linear ? 100 : 1);
        MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        EQ(value, round);
        // The tree's messages, and those by which --check compares the calls.
        int sent = value_of(eager) + value_of(other);
        if (round == 0) usual = sent;
        if (me == 0 && ranks >= 4) EQ(sent, usual + is_linear);
    }
    EQ(GET(MPI_T_cvar_read, basic), 1);
    EQ(GET(MPI_T_cvar_read, control("coll_basic_priority", WORLD)), 10);
    MPI_Comm_free(&comm);
    FAILS(set(basic, 5), MPI_T_ERR_INVALID_HANDLE);
}

static void clock_source(void) {
    MPI_Count rate, ticks;
    MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, &rate, NULL, NULL);
    double before = MPI_Wtime();
    MPI_T_source_get_timestamp(0, &ticks);
    TRUE(before - 1e-6 <= (double)ticks / rate && (double)ticks / rate <= MPI_Wtime() + 1e-6);
}

int main(void) {
    int number;
    EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    FOR(i, 2) EQ(GET(MPI_T_init_thread, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    MPI_T_finalize();
    MPI_T_pvar_session_create(&session);
    listing();
    MPI_T_cvar_handle limit = control("eager_limit", MPI_COMM_NULL);
    EQ(GET(MPI_T_cvar_read, limit), 16384);

    begin();
    // Under --check, a standard send waits for its receive whatever the limit.
    MPI_Request request;
    MPI_Isend(&me, 1, MPI_INT, me, 0, WORLD, &request);
    int is_eager_possible;
    MPI_Test(&request, &is_eager_possible, MPI_STATUS_IGNORE);
    MPI_Recv(&number, 1, MPI_INT, me, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    if (me == 0) queues(is_eager_possible);
    if (me > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (next > 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    RUN(protocols(is_eager_possible));
    RUN(collectives());
    refusals();
    clock_source();
    MPI_Finalize();

    EQ(GET(MPI_T_cvar_read, limit), 16384);
    EQ(MPI_T_finalize(), MPI_SUCCESS);
    EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return verdict();
}
