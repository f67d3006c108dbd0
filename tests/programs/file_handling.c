// Opening, sizing and deleting files, their hints, and their errors.
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"

#define OPEN_FAILS(name, mode, error_class) do { FAILS(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file), error_class); TRUE(file == MPI_FILE_NULL); } while (0)

static void sizes_and_facts(void) {
    char bytes[MPI_MAX_INFO_VAL];
    open_file(MPI_MODE_CREATE | MPI_MODE_WRONLY);
    EQ(GET(MPI_File_get_amode, file), MPI_MODE_CREATE | MPI_MODE_WRONLY);
    TRUE(MPI_File_fromint(MPI_File_toint(file)) == file);
    if (me == 0) MPI_File_write(file, "abcdef", 6, MPI_CHAR, &status);
    MPI_File_preallocate(file, 2);
    EQ(OFFSET(MPI_File_get_size, file), 6);
    MPI_File_set_size(file, 3);
    MPI_File_preallocate(file, 5);
    EQ(stored(bytes, 9), 5);
    EQ(memcmp(bytes, "abc\0\0", 5), 0);
    MPI_File_set_size(file, 3);

    MPI_Group group;
    MPI_File_get_group(file, &group);
    EQ(GET(MPI_Group_rank, group), me);
    MPI_Group_free(&group);
    MPI_Info info;
    MPI_File_get_info(file, &info);
    TRUE(GET(MPI_Info_get_string, info, "filename", (int[]){sizeof bytes}, bytes));
    TEXT(bytes, NAME);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    close_file();
}

static void appending_in_sequence(void) {
    open_file(MPI_MODE_RDONLY | MPI_MODE_APPEND);
    TRUE(OFFSET(MPI_File_get_position, file) == 3 && OFFSET(MPI_File_get_position_shared, file) == 3);
    close_file();
    open_file(MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
    MPI_File_write_ordered(file, "x", 1, MPI_CHAR, &status);
    view(MPI_DISPLACEMENT_CURRENT, MPI_SHORT, MPI_SHORT, "native");
    MPI_File_write_shared(file, "yy", 1, MPI_SHORT, &status);
    char bytes[3 + 3 * ranks];
    EQ(stored(bytes, sizeof bytes), sizeof bytes);
    FOR(i, sizeof bytes) EQ(bytes[i], i < 3 ? 'a' + i : i < 3 + ranks ? 'x' : 'y');

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    FAILS(MPI_File_write(file, "zz", 1, MPI_SHORT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    FAILS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    FAILS(MPI_File_read_shared(file, bytes, 1, MPI_SHORT, &status), MPI_ERR_ACCESS);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    close_file();
}

static void bad_openings(void) {
    OPEN_FAILS("absent", MPI_MODE_RDWR, MPI_ERR_NO_SUCH_FILE);
    OPEN_FAILS(NAME, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR, MPI_ERR_FILE_EXISTS);
    OPEN_FAILS(NAME, MPI_MODE_CREATE | MPI_MODE_RDONLY, MPI_ERR_AMODE);
    OPEN_FAILS(NAME, MPI_MODE_RDONLY | MPI_MODE_WRONLY, MPI_ERR_AMODE);
    OPEN_FAILS(NAME, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_ERR_AMODE);
    OPEN_FAILS(".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    OPEN_FAILS("", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    OPEN_FAILS(me == ranks - 1 ? "absent" : NAME, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    if (ranks > 1) OPEN_FAILS(NAME, me ? MPI_MODE_RDONLY : MPI_MODE_RDWR, MPI_ERR_NOT_SAME);
    FAILS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);
    FAILS(MPI_File_close(&file), MPI_ERR_FILE);
}

static int view_of_ints(int first, int second) {
    MPI_Datatype pair;
    MPI_Type_create_indexed_block(2, 1, (int[]){first, second}, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    int code = MPI_File_set_view(file, 0, MPI_INT, pair, "native", MPI_INFO_NULL);
    MPI_Type_free(&pair);
    return code;
}

static void read_only(void) {
    int twice[2] = {1, 2};
    MPI_File_open(WORLD, NAME, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    FAILS(MPI_File_write(file, "z", 1, MPI_CHAR, &status), MPI_ERR_READ_ONLY);
    FAILS(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    EQ(view_of_ints(0, 0), MPI_SUCCESS);
    MPI_File_read(file, twice, 2, MPI_INT, &status);
    EQ(memcmp(twice, "abcxabcx", 8), 0);
    close_file();
}

static void bad_calls(void) {
    int data[2] = {0};
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    FAILS(view_of_ints(-1, 0), MPI_ERR_IO);
    FAILS(view_of_ints(2, 0), MPI_ERR_IO);
    FAILS(view_of_ints(0, me == 0 ? 0 : 1), MPI_ERR_IO);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "morse", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    if (ranks > 1) FAILS(MPI_File_set_size(file, me), MPI_ERR_NOT_SAME);
    view(0, MPI_INT, MPI_INT, "native");
    FAILS(MPI_File_write(file, data, 3, MPI_CHAR, &status), MPI_ERR_TYPE);
    FAILS(MPI_File_write(file, data, -1, MPI_INT, &status), MPI_ERR_COUNT);
    FAILS(MPI_File_write(file, (void *)-4, 2, MPI_INT, &status), MPI_ERR_BUFFER);
    FAILS(MPI_File_write_at(file, -1, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    FAILS(MPI_File_write_at(file, INT64_MAX, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    FAILS(MPI_File_write_ordered(file, data, me == 0 ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT);
    FAILS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    FAILS(MPI_File_seek(file, 0, 0), MPI_ERR_ARG);
    FAILS(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO);
    MPI_File_read_all_begin(file, data, 0, MPI_INT);
    FAILS(MPI_File_read_all_begin(file, data, 0, MPI_INT), MPI_ERR_IO);
    FAILS(MPI_File_write_all_end(file, data, &status), MPI_ERR_IO);
    EQ(MPI_File_read_all_end(file, data, &status), MPI_SUCCESS);
    TRUE(OFFSET(MPI_File_get_size, file) == 0 && OFFSET(MPI_File_get_position, file) == 0);
}

static MPI_File blamed;
static int handled;
static void forgive(MPI_File *faulty, int *code, ...) {
    blamed = *faulty, handled = *code;
    *code = MPI_SUCCESS;
}

static void handlers(void) {
    MPI_Errhandler handler;
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    TRUE(handler == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(forgive, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    EQ(MPI_File_open(WORLD, "absent", MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    TRUE(blamed == MPI_FILE_NULL && handled == MPI_ERR_NO_SUCH_FILE);

    MPI_File_open(WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_File_call_errhandler(file, MPI_ERR_QUOTA);
    TRUE(blamed == file && handled == MPI_ERR_QUOTA);
    if (me == 0) MPI_File_delete(NAME, MPI_INFO_NULL);
    close_file();
    EQ(handled, MPI_ERR_NO_SUCH_FILE);
}

static void deleted_after_a_change_of_folder(void) {
    if (me == 0) EQ(mkdir("below", 0777), 0);
    IN_NEW_FILE(EQ(chdir("below"), 0));
    EQ(chdir(".."), 0);
    OPEN_FAILS(NAME, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    if (me == 0) EQ(rmdir("below"), 0);
}

int main(void) {
    begin();
    sizes_and_facts();
    appending_in_sequence();
    bad_openings();
    read_only();
    RUN(if (me == 0) EQ(MPI_File_delete(NAME, MPI_INFO_NULL), MPI_SUCCESS));
    IN_NEW_FILE(bad_calls());
    handlers();
    deleted_after_a_change_of_folder();
    return end();
}
