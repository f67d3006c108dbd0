// Files in external32, and in representations that the program registers.
#include <wchar.h>

#include "files.h"

static MPI_Aint extent_of(MPI_Datatype datatype) {
    MPI_Aint extent;
    MPI_File_get_type_extent(file, datatype, &extent);
    return extent;
}

static void external_records(void) {
    typedef struct { char letter; double number; wchar_t wide; struct { short value; int index; } pair; } Record;
    Record out[2] = {{'a', 1.0, 0x20ac, {3, 4}}, {'b', -2.0, 'z', {5, 6}}}, in[2] = {0};
    MPI_Datatype record;
    MPI_Aint places[] = {offsetof(Record, letter), offsetof(Record, number), offsetof(Record, wide), offsetof(Record, pair)};
    MPI_Type_create_struct(4, (int[]){1, 1, 1, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_WCHAR, MPI_SHORT_INT}, &record);
    MPI_Type_commit(&record);
    view(0, MPI_BYTE, MPI_BYTE, "external32");
    MPI_File_write_ordered(file, out, 2, record, &status);
    MOVED(2, record);
    char bytes[17];
    stored(bytes, 17);
    EQ(memcmp(bytes, "a\x3f\xf0\0\0\0\0\0\0\x20\xac\0\3\0\0\0\4", 17), 0);
    EQ(OFFSET(MPI_File_get_size, file), 34 * ranks);

    // The file ends inside the second record's wide character.
    MPI_File_set_size(file, 17 + 10);
    MPI_File_read_all(file, in, 2, record, &status);
    EQ(GET(MPI_Get_elements, &status, record), 7);
    TRUE(in[0].wide == 0x20ac && in[0].pair.index == 4 && in[1].number == -2.0 && in[1].wide == 0);
    MPI_Type_free(&record);
}

// An MPI_Aint has 4 bytes here and 8 there, so the filetype is scaled.
static void external_view(void) {
    MPI_Aint out[] = {-me, 258}, in[2];
    view(8 * me, MPI_AINT, every(ranks, 1, MPI_AINT), "external32");
    EQ(extent_of(MPI_AINT), 8);
    EQ(extent_of(MPI_DOUBLE_INT), 12);
    MPI_File_write_all(file, out, 2, MPI_AINT, &status);
    EQ(OFFSET(MPI_File_get_position, file), 2);
    char bytes[16 * ranks];
    EQ(stored(bytes, sizeof bytes), sizeof bytes);
    EQ(memcmp(bytes + 8 * (ranks + next), "\0\0\0\0\0\0\1\2", 8), 0);
    MPI_File_read_at(file, 0, in, 2, MPI_AINT, &status);
    INTS(in, -me, 258);
}

// "wide" stores each int as a double.
static int calls, refuses;
static int wide_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    *extent = sizeof(double);
    return datatype == MPI_INT && state == &calls ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int widen(void *user, MPI_Datatype datatype, int count, void *stored, MPI_Offset position, void *state) {
    FOR(i, count) ((double *)stored)[i] = ((int *)user)[position + i];
    calls++;
    return refuses;
}

static int narrow(void *user, MPI_Datatype datatype, int count, void *stored, MPI_Offset position, void *state) {
    FOR(i, count) ((int *)user)[position + i] = ((double *)stored)[i];
    return GET(MPI_File_get_amode, file) < 0;
}

static int narrow_c(void *user, MPI_Datatype datatype, MPI_Count count, void *stored, MPI_Offset position, void *state) {
    return narrow(user, datatype, count, stored, position, state);
}

static int same_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    *extent = GET(MPI_Type_size, datatype);
    return MPI_SUCCESS;
}

static void registered(void) {
    enum { COUNT = 300000 };
    int *out = series(COUNT, me * COUNT), *in = blank(COUNT);
    double first[3];
    EQ(MPI_Register_datarep("wide", narrow, widen, wide_extent, &calls), MPI_SUCCESS);
    EQ(MPI_Register_datarep_c("wide, to read", narrow_c, MPI_CONVERSION_FN_NULL_C, wide_extent, &calls), MPI_SUCCESS);
    EQ(MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, same_extent, NULL), MPI_SUCCESS);
    FAILS(MPI_Register_datarep("wide", narrow, widen, wide_extent, NULL), MPI_ERR_DUP_DATAREP);
    FAILS(MPI_Register_datarep("native", narrow, widen, wide_extent, NULL), MPI_ERR_DUP_DATAREP);

    view(0, MPI_INT, MPI_INT, "wide");
    EQ(extent_of(MPI_2INT), 16);
    MPI_File_write_at_all(file, me * COUNT, out, COUNT, MPI_INT, &status);
    TRUE(calls > 1);
    stored(first, sizeof first);
    TRUE(first[2] == 2.0 && OFFSET(MPI_File_get_size, file) == 8LL * COUNT * ranks);
    MPI_File_read_at(file, next * COUNT, in, COUNT, MPI_INT, &status);
    MOVED(COUNT, MPI_INT);
    SERIES(in, COUNT, next * COUNT);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    refuses = MPI_ERR_OTHER;
    FAILS(MPI_File_write(file, out, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    FAILS(MPI_File_write(file, out, 1, MPI_FLOAT, &status), MPI_ERR_CONVERSION);
    view(0, MPI_INT, MPI_INT, "wide, to read");
    FAILS(MPI_File_write(file, out, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    MPI_File_read_at(file, COUNT * ranks - 2, out, 5, MPI_INT, &status);
    MOVED(2, MPI_INT);
    INTS(out, COUNT * ranks - 2, COUNT * ranks - 1, me * COUNT + 2);
    view(0, MPI_DOUBLE, MPI_DOUBLE, "plain");
    MPI_File_read_at(file, 7, first, 1, MPI_DOUBLE, &status);
    TRUE(first[0] == 7.0);
    free(out);
}

int main(void) {
    begin();
    IN_NEW_FILE(external_records());
    IN_NEW_FILE(external_view());
    IN_NEW_FILE(registered());
    return end();
}
