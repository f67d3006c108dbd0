// A window's attributes, name, hints, group and error handler.
#include "windows.h"

static void *attribute(int keyval) {
    void *value = NULL;
    return GET(MPI_Win_get_attr, win, keyval, &value) ? value : (void *)-1;
}

static int deleted;
static int on_delete(MPI_Win window, int keyval, void *value, void *state) {
    TRUE(window == win && state == &deleted);
    deleted += (intptr_t)value;
    return MPI_SUCCESS;
}

static void attributes(void) {
    int is_dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC, keyval;
    TRUE(attribute(MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : mine));
    EQ(*(MPI_Aint *)attribute(MPI_WIN_SIZE), is_dynamic ? 0 : 3 * sizeof(int));
    EQ(*(int *)attribute(MPI_WIN_DISP_UNIT), is_dynamic ? 1 : sizeof(int));
    EQ(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), flavor);
    EQ(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);

    deleted = 0;
    MPI_Win_create_keyval(MPI_WIN_DUP_FN, on_delete, &keyval, &deleted);
    TRUE(attribute(keyval) == (void *)-1);
    MPI_Win_set_attr(win, keyval, (void *)1);
    MPI_Win_set_attr(win, keyval, (void *)20);
    EQ(attribute(keyval), 20);
    MPI_Win_delete_attr(win, keyval);
    EQ(deleted, 21);
    MPI_Win_set_attr(win, keyval, (void *)300);
    MPI_Win_free_keyval(&keyval);
}

static const char *hint(const char *key) {
    static char value[MPI_MAX_INFO_VAL];
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    int found = GET(MPI_Info_get_string, info, key, (int[]){sizeof value}, value);
    MPI_Info_free(&info);
    return found ? value : "(none)";
}

static void name_hints_and_group(void) {
    char name[MPI_MAX_OBJECT_NAME];
    EQ(GET(MPI_Win_get_name, win, name), 0);
    MPI_Win_set_name(win, "halo");
    EQ(GET(MPI_Win_get_name, win, name), 4);
    TEXT(name, "halo");
    TRUE(MPI_Win_fromint(MPI_Win_toint(win)) == win);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "colour", "blue");
    TEXT(hint("accumulate_ordering"), "rar,raw,war,waw");
    MPI_Win_set_info(win, info);
    TEXT(hint("accumulate_ordering"), "none");
    TEXT(hint("colour"), "(none)");
    MPI_Info_free(&info);

    MPI_Group ours, its;
    MPI_Comm_group(comm, &ours);
    MPI_Win_get_group(win, &its);
    EQ(GET(MPI_Group_compare, ours, its), MPI_IDENT);
    MPI_Group_free(&ours);
    MPI_Group_free(&its);
}

static int handled;
static void on_error(MPI_Win *window, int *code, ...) {
    TRUE(*window == win);
    handled = *code;
}

static void handlers(void) {
    MPI_Errhandler handler;
    MPI_Win_get_errhandler(win, &handler);
    TRUE(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(on_error, &handler);
    FAILS(MPI_Comm_set_errhandler(comm, handler), MPI_ERR_ERRHANDLER);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    FAILS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    EQ(handled, MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_set_attr(win, MPI_WIN_SIZE, NULL), MPI_ERR_KEYVAL);
    EQ(MPI_Win_call_errhandler(win, MPI_ERR_OTHER), MPI_SUCCESS);
    EQ(handled, MPI_ERR_OTHER);
}

int main(void) {
    begin();
    // A window does not inherit it.
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    IN_EACH_FLAVOR(3, (attributes(), name_hints_and_group(), handlers()));
    EQ(deleted, 321);
    return end();
}
