// Attributes and their callbacks, names, hints and Info objects.
#include <stdint.h>

#include "check.h"

#define VALUE(n) ((void *)(intptr_t)(n))
#define ATTRIBUTE(get, object, key) ({ void *value_; GET(get, object, key, &value_) ? (intptr_t)value_ : -1; })

static int deleted[16], deletions, copy_result;

// This is the first function whose address the program takes. It must not pass for MPI_COMM_DUP_FN.
static int increment(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    EQ(ATTRIBUTE(MPI_Comm_get_attr, comm, key), value);
    *(void **)copy = VALUE((intptr_t)value + (intptr_t)state);
    *flag = 1;
    return copy_result;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    deleted[deletions++] = (intptr_t)value;
    EQ(GET(MPI_Comm_test_inter, comm), 0);
    return MPI_SUCCESS;
}

static void on_communicators(void) {
    MPI_Comm comm, copy;
    int counting, same_value, dropped;
    MPI_Comm_create_keyval(increment, note, &counting, VALUE(100));
    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &same_value, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_dup(WORLD, &comm);
    EQ(ATTRIBUTE(MPI_Comm_get_attr, comm, counting), -1);
    MPI_Attr_put(comm, same_value, VALUE(3));
    MPI_Comm_set_attr(comm, dropped, VALUE(4));
    MPI_Comm_set_attr(comm, counting, VALUE(1));
    MPI_Comm_set_attr(comm, counting, VALUE(2));
    MPI_Comm_dup(comm, &copy);
    EQ(ATTRIBUTE(MPI_Comm_get_attr, copy, counting), 102);
    EQ(ATTRIBUTE(MPI_Attr_get, copy, same_value), 3);
    EQ(ATTRIBUTE(MPI_Comm_get_attr, copy, dropped), -1);
    MPI_Attr_delete(copy, same_value);
    EQ(ATTRIBUTE(MPI_Attr_get, copy, same_value), -1);
    MPI_Comm_free(&copy);

    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    copy_result = MPI_ERR_OTHER;
    FAILS(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER);
    TRUE(copy == MPI_COMM_NULL);
    // A freed keyval's attributes keep their callbacks.
    MPI_Comm_free_keyval(&counting);
    EQ(counting, MPI_KEYVAL_INVALID);
    MPI_Comm_free(&comm);
    EQ(deletions, 3);
    INTS(deleted, 1, 102, 2);
    MPI_Keyval_free(&same_value);
    MPI_Comm_free_keyval(&dropped);

    TRUE(*(int *)ATTRIBUTE(MPI_Comm_get_attr, WORLD, MPI_TAG_UB) >= 32767);
    EQ(*(int *)ATTRIBUTE(MPI_Comm_get_attr, WORLD, MPI_IO), MPI_ANY_SOURCE);
    EQ(*(int *)ATTRIBUTE(MPI_Attr_get, WORLD, MPI_HOST), MPI_PROC_NULL);
}

static int count_type(MPI_Datatype type, int key, void *value, void *state) { return ++*(int *)state, MPI_SUCCESS; }

static void on_datatypes(void) {
    MPI_Datatype copy;
    int key, calls = 0;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_type, &key, &calls);
    MPI_Type_set_attr(MPI_INT, key, VALUE(9));
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_delete_attr(MPI_INT, key);
    TRUE(ATTRIBUTE(MPI_Type_get_attr, copy, key) == 9 && ATTRIBUTE(MPI_Type_get_attr, MPI_INT, key) == -1);
    MPI_Type_free(&copy);
    EQ(calls, 2);
    MPI_Type_free_keyval(&key);
}

#define NAMED(get, object, want) do { char name[MPI_MAX_OBJECT_NAME]; EQ(GET(get, object, name), strlen(want)); TEXT(name, want); } while (0)

static void names(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    char endless[2 * MPI_MAX_OBJECT_NAME] = {0};
    NAMED(MPI_Comm_get_name, WORLD, "MPI_COMM_WORLD");
    NAMED(MPI_Comm_get_name, MPI_COMM_NULL, "MPI_COMM_NULL");
    NAMED(MPI_Type_get_name, MPI_UNSIGNED_LONG, "MPI_UNSIGNED_LONG");
    NAMED(MPI_Type_get_name, MPI_LONG_LONG, "MPI_LONG_LONG_INT");
    FOR(round, 2) {
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_dup(MPI_INT, &type);
        NAMED(MPI_Comm_get_name, comm, "");
        NAMED(MPI_Type_get_name, type, "");
        MPI_Comm_set_name(comm, " rivière");
        NAMED(MPI_Comm_get_name, comm, " rivière");
        MPI_Type_set_name(type, memset(endless, 'x', sizeof endless - 1));
        endless[MPI_MAX_OBJECT_NAME - 1] = 0;
        NAMED(MPI_Type_get_name, type, endless);
        MPI_Comm_free(&comm);
        MPI_Type_free(&type);
    }
}

static void info_and_hints(void) {
    MPI_Info info, copy;
    MPI_Comm comm;
    char text[MPI_MAX_INFO_VAL + 1];
    int length;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "last", "three");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "first");
    TRUE(GET(MPI_Info_get_nkeys, info) == 2 && GET(MPI_Info_get_nkeys, copy) == 3);
    MPI_Info_get_nthkey(info, 1, text);
    TEXT(text, "last");
    TRUE(GET(MPI_Info_get_valuelen, copy, "last", &length) && length == 5);
    TRUE(GET(MPI_Info_get, copy, "last", 5, text) && !GET(MPI_Info_get, info, "first", 5, text));
    TEXT(text, "three");
    MPI_Info_free(&copy);

    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    TRUE(GET(MPI_Info_get, info, "mpi_assert_no_any_tag", 9, text) && !GET(MPI_Info_get, info, "last", 9, text));
    TEXT(text, "true");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "false");
    MPI_Comm_set_info(comm, info);
    MPI_Comm_get_info(comm, &copy);
    TRUE(GET(MPI_Info_get, copy, "mpi_assert_no_any_tag", 9, text));
    TEXT(text, "false");
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    MPI_Comm_free(&comm);
    TRUE(GET(MPI_Info_get, MPI_INFO_ENV, "maxprocs", 9, text) && atoi(text) == ranks);
}

// MPI is still whole while the attributes of MPI_COMM_SELF are deleted.
static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    int finalized, one = 1, total;
    MPI_Finalized(&finalized);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, WORLD);
    TRUE(!finalized && total == ranks);
    return note(comm, key, value, state);
}

int main(void) {
    begin();
    on_communicators();
    on_datatypes();
    names();
    info_and_hints();
    int keys[3], order[] = {1, 0, 2};
    FOR(i, 3) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keys[i], NULL);
    FOR(i, 3) MPI_Comm_set_attr(MPI_COMM_SELF, keys[order[i]], VALUE(order[i]));
    deletions = 0;
    MPI_Finalize();
    EQ(deletions, 3);
    INTS(deleted, 2, 0, 1);
    return verdict();
}
