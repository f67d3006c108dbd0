// Bad arguments get the standard's class, on the right object's handler, and MPI goes on working.
#include "check.h"

#define NOT_A(Type) ((Type)0x12345678)

static void bad_arguments(void) {
    int cell = 0, other, many[4] = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype type = MPI_INT;
    MPI_Comm comm = WORLD;
    MPI_Group group, made;
    MPI_Op op = MPI_SUM;
    FAILS(MPI_Send(&cell, 1, MPI_INT, ranks, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(&cell, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send(&cell, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Send(&cell, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Send(&cell, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Bsend(&cell, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Irecv(&cell, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    FAILS(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    FAILS(MPI_Test(&request, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);

    FAILS(MPI_Bcast(&cell, 1, MPI_INT, ranks, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Allreduce(&cell, &other, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(&cell, &other, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(&cell, &cell, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Op_free(&op), MPI_ERR_OP);

    FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_indexed(-1, many, many, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_indexed(1, NULL, many, MPI_INT, &type), MPI_ERR_ARG);
    MPI_Type_contiguous(1, MPI_INT, &type);
    FAILS(MPI_Send(&cell, 1, type, 0, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&type);

    FAILS(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    FAILS(MPI_Comm_remote_size(WORLD, &cell), MPI_ERR_COMM);
    FAILS(MPI_Cartdim_get(WORLD, &cell), MPI_ERR_TOPOLOGY);
    FAILS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    MPI_Comm_group(WORLD, &group);
    FAILS(MPI_Group_incl(group, 1, &ranks, &made), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(group, -1, many, &made), MPI_ERR_ARG);
    FAILS(MPI_Group_size(MPI_GROUP_NULL, &cell), MPI_ERR_GROUP);
    MPI_Group_free(&group);

    MPI_Info info;
    int key;
    MPI_Info_create(&info);
    FAILS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_set(MPI_INFO_NULL, "key", "value"), MPI_ERR_INFO);
    MPI_Info_free(&info);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    FAILS(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&key);

#ifdef RMPI_MPI_H // Other libraries may crash on these.
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    FAILS(MPI_Barrier(stale), MPI_ERR_COMM);
    FAILS(MPI_Comm_set_name(NOT_A(MPI_Comm), "x"), MPI_ERR_COMM);
    FAILS(MPI_Comm_set_errhandler(WORLD, NOT_A(MPI_Errhandler)), MPI_ERR_ERRHANDLER);
    FAILS(MPI_Comm_dup_with_info(WORLD, NOT_A(MPI_Info), &comm), MPI_ERR_INFO);
    FAILS(MPI_Session_get_info(NOT_A(MPI_Session), &info), MPI_ERR_SESSION);
    FAILS(MPI_Wait(&(MPI_Request){NOT_A(MPI_Request)}, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    FAILS(MPI_Send(&cell, 1 << 29, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Waitall(1 << 29, &request, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    FAILS(MPI_Allgatherv(&cell, 1, MPI_INT, many, NULL, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
    FAILS(MPI_Pack(many, 4, MPI_INT, &other, sizeof other, &cell, WORLD), MPI_ERR_TRUNCATE);
#endif
}

static void truncation(int count) {
    int *out = series(count + 1, me), *in = blank(count);
    MPI_Request pair[2];
    MPI_Status statuses[2];
    FAILS(MPI_Sendrecv(out, count + 1, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, WORLD, statuses), MPI_ERR_TRUNCATE);
    MPI_Isend(out, count + 1, MPI_INT, next, 1, WORLD, &pair[0]);
    MPI_Irecv(in, count, MPI_INT, previous, 1, WORLD, &pair[1]);
    FAILS(MPI_Waitall(2, pair, statuses), MPI_ERR_IN_STATUS);
    EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    EQ(in[count], GUARD);
    free(out), free(in);
}

static MPI_Comm blamed;
static int raised, calls;

static void record(MPI_Comm *comm, int *code, ...) { blamed = *comm, raised = class_of(*code), calls++; }

#define RAISES(call, comm, error_class) do { calls = 0; call; EQ(calls, 1); TRUE(blamed == comm); EQ(raised, error_class); } while (0)

static void handlers(void) {
    MPI_Errhandler handler, got;
    MPI_Comm comm, child;
    MPI_Request request;
    int cells[2] = {0};
    MPI_Comm_create_errhandler(record, &handler);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_get_errhandler(comm, &got);
    TRUE(got == handler);
    MPI_Errhandler_free(&got);
    MPI_Errhandler_free(&handler);
    TRUE(handler == MPI_ERRHANDLER_NULL);

    MPI_Comm_split(comm, me, 0, &child);
    RAISES(FAILS(MPI_Bcast(cells, 1, MPI_INT, 1, child), MPI_ERR_ROOT), child, MPI_ERR_ROOT);
    RAISES(MPI_Type_size(MPI_DATATYPE_NULL, cells), MPI_COMM_SELF, MPI_ERR_TYPE);
    RAISES(MPI_Barrier(MPI_COMM_NULL), MPI_COMM_SELF, MPI_ERR_COMM);
    RAISES(EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_IO), MPI_SUCCESS), comm, MPI_ERR_IO);

    // A request's error goes to its communicator, even one that has been freed.
    MPI_Irecv(&cells[0], 0, MPI_INT, 0, 0, child, &request);
    MPI_Send(&cells[1], 1, MPI_INT, 0, 0, child);
    MPI_Comm freed = child;
    MPI_Comm_free(&child);
    RAISES(MPI_Wait(&request, MPI_STATUS_IGNORE), freed, MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static void added_codes(void) {
    char text[MPI_MAX_ERROR_STRING];
    int added, code, *last;
    MPI_Add_error_class(&added);
    MPI_Add_error_code(added, &code);
    TRUE(GET(MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &last) && *last >= added);
    TRUE(added > MPI_ERR_LASTCODE && code != added && class_of(code) == added && class_of(added) == added);
    EQ(GET(MPI_Error_string, code, text), 0);
    MPI_Add_error_string(code, "the kettle is dry");
    EQ(GET(MPI_Error_string, code, text), 17);
    TEXT(text, "the kettle is dry");
    TRUE(MPI_Remove_error_class(added) != MPI_SUCCESS);
    EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    EQ(MPI_Remove_error_class(added), MPI_SUCCESS);
    TRUE(MPI_Add_error_string(MPI_ERR_TAG, "mine") != MPI_SUCCESS);
    FOR(known, MPI_ERR_SESSION + 1) TRUE(GET(MPI_Error_string, known, text) > 0);

    // The string of a code that was returned tells its cause too.
    GET(MPI_Error_string, MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD), text);
    TRUE(strstr(text, "most recently in MPI_Send: destination 99"));
}

int main(void) {
    begin();
    MPI_Errhandler initial;
    MPI_Comm_get_errhandler(WORLD, &initial);
    TRUE(initial == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    // As before MPI-4, the world's handler serves until MPI_COMM_SELF is given one.
    FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RUN(bad_arguments());
    FOR(i, LENGTH(COUNTS)) RUN(truncation(COUNTS[i]));
    RUN(handlers());
    RUN(added_codes());
    return end();
}
