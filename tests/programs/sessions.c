// A program that never calls MPI_Init, and opens sessions one after another and side by side.
#include "check.h"

static int raised;
static void record(MPI_Session *session, int *code, ...) { raised = class_of(*code); }

static MPI_Comm open_set(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, "tests.sessions", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void process_sets(MPI_Session session) {
    char name[64];
    int found = 0;
    MPI_Info info;
    FOR(n, GET(MPI_Session_get_num_psets, session, MPI_INFO_NULL)) {
        int length = 0;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, NULL);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name);
        EQ(length, strlen(name) + 1);
        found += !strcmp(name, "mpi://WORLD") + !strcmp(name, "mpi://SELF");
    }
    EQ(found, 2);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    TRUE(GET(MPI_Info_get, info, "mpi_size", 63, name) && atoi(name) == ranks);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    TRUE(GET(MPI_Info_get, info, "thread_level", 63, name));
    TRUE(!strcmp(name, "MPI_THREAD_MULTIPLE"));
    MPI_Info_free(&info);
}

// An intercommunicator between rank 0 and all the others.
static void bridge(MPI_Comm comm) {
    MPI_Group all, sides[2];
    MPI_Comm inter;
    int zero = 0, one = 1, total;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &zero, &sides[0]);
    MPI_Group_excl(all, 1, &zero, &sides[1]);
    MPI_Intercomm_create_from_groups(sides[me > 0], 0, sides[me == 0], 0, "tests.bridge", MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, inter);
    EQ(total, me == 0 ? ranks - 1 : 1);
    MPI_Comm_free(&inter);
    MPI_Group_free(&all), MPI_Group_free(&sides[0]), MPI_Group_free(&sides[1]);
}

int main(void) {
    FOR(round, 2) {
        MPI_Session first, second;
        MPI_Errhandler handler;
        MPI_Group group;
        void *room;
        int got = -1, size;
        MPI_Session_create_errhandler(record, &handler);
        MPI_Session_init(MPI_INFO_NULL, handler, &first);
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
        MPI_Errhandler_free(&handler);
        MPI_Comm alone = open_set(first, "mpi://SELF"), comm = open_set(second, "mpi://WORLD");
        locate(comm);
        EQ(GET(MPI_Comm_size, alone), 1);
        process_sets(first);
        FAILS(MPI_Group_from_session_pset(first, "mpi://NOWHERE", &group), MPI_ERR_ARG);
        EQ(raised, MPI_ERR_ARG);
        MPI_Session_call_errhandler(first, MPI_ERR_OTHER);
        EQ(raised, MPI_ERR_OTHER);
        MPI_Comm_free(&alone);
        MPI_Session_finalize(&first);
        TRUE(first == MPI_SESSION_NULL);

        FAILS(MPI_Send(&me, 1, MPI_INT, ranks, 0, comm), MPI_ERR_RANK);
        MPI_Session_attach_buffer(second, MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(&me, 1, MPI_INT, next, 0, comm);
        MPI_Recv(&got, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
        EQ(got, previous);
        MPI_Session_detach_buffer(second, &room, &size);
        if (ranks > 1) bridge(comm);
        MPI_Comm_free(&comm);
        MPI_Session_finalize(&second);
    }
    int initialized;
    MPI_Initialized(&initialized);
    EQ(initialized, 0);
    return verdict();
}
