// Every form of reading and writing, with each kind of file pointer.
#include "files.h"

enum { BLOCKING, NONBLOCKING, COLLECTIVE, NONBLOCKING_COLLECTIVE, SPLIT, FORMS };

// `at` is empty or `_at`, and `wide` empty or `_c`.
#define ACCESS(form, verb, at, wide, data, ...) do { \
    MPI_Request request = MPI_REQUEST_NULL; \
    memset(&status, 1, sizeof status); \
    if (form == BLOCKING) MPI_File_##verb##at##wide(file, __VA_ARGS__, &status); \
    if (form == NONBLOCKING) MPI_File_i##verb##at##wide(file, __VA_ARGS__, &request); \
    if (form == COLLECTIVE) MPI_File_##verb##at##_all##wide(file, __VA_ARGS__, &status); \
    if (form == NONBLOCKING_COLLECTIVE) MPI_File_i##verb##at##_all##wide(file, __VA_ARGS__, &request); \
    if (form == SPLIT) MPI_File_##verb##at##_all_begin##wide(file, __VA_ARGS__), MPI_File_##verb##at##_all_end(file, data, &status); \
    if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status); \
    EQ(GET(MPI_Test_cancelled, &status), 0); \
} while (0)

static void offsets_and_individual_pointers(int form, int count) {
    int *out = series(count, me * count), *in = blank(count);
    view(8, MPI_INT, MPI_INT, "native");
    ACCESS(form, write, _at, , out, me * count, out, count, MPI_INT);
    MOVED(count, MPI_INT);
    EQ(OFFSET(MPI_File_get_position, file), 0);
    settle();
    MPI_File_seek(file, next * count, MPI_SEEK_SET);
    ACCESS(form, read, , _c, in, in, count, MPI_INT);
    MOVED(count, MPI_INT);
    SERIES(in, count, next * count);

    MPI_File_seek(file, (ranks + me - next - 1) * count, MPI_SEEK_CUR);
    ACCESS(form, write, , , out, out, count, MPI_INT);
    EQ(OFFSET(MPI_File_get_position, file), (ranks + me + 1) * count);
    settle();
    in = blank(count);
    ACCESS(form, read, _at, _c, in, (ranks + previous) * count, in, count, MPI_INT);
    SERIES(in, count, previous * count);
    free(out);
}

static void short_reads(int form) {
    int in[] = {-1, -1, -1, -1};
    if (me == 0) MPI_File_write(file, (int[]){1, 2, 3}, 3, MPI_INT, &status);
    settle();
    ACCESS(form, read, _at, , in, sizeof(int), in, 4, MPI_INT);
    MOVED(2, MPI_INT);
    INTS(in, 2, 3, -1, -1);
    ACCESS(form, read, _at, , in, 0, in, 2, MPI_2INT);
    MOVED(MPI_UNDEFINED, MPI_2INT);
    EQ(GET(MPI_Get_elements, &status, MPI_2INT), 3);
    ACCESS(form, read, _at, , in, 1000, in, 4, MPI_INT);
    MOVED(0, MPI_INT);
}

static void shared_pointer(void) {
    enum { EACH = 50 };
    int record[2], seen[ranks], all[ranks];
    MPI_Request request;
    view(0, MPI_INT, MPI_INT, "native");
    FOR(i, EACH) {
        record[0] = me, record[1] = -me;
        if (i % 2) MPI_File_write_shared(file, record, 2, MPI_INT, &status);
        else MPI_File_iwrite_shared(file, record, 2, MPI_INT, &request), MPI_Wait(&request, &status);
        MOVED(2, MPI_INT);
    }
    settle();
    EQ(OFFSET(MPI_File_get_position_shared, file), 2 * EACH * ranks);
    MPI_File_seek_shared(file, -2 * EACH * ranks, MPI_SEEK_END);
    FOR(rank, ranks) seen[rank] = 0;
    FOR(i, EACH) {
        if (i % 2) MPI_File_read_shared(file, record, 2, MPI_INT, &status);
        else MPI_File_iread_shared(file, record, 2, MPI_INT, &request), MPI_Wait(&request, &status);
        EQ(record[0], -record[1]);
        seen[record[0]]++;
    }
    MPI_Allreduce(seen, all, ranks, MPI_INT, MPI_SUM, WORLD);
    FOR(rank, ranks) EQ(all[rank], EACH);
    EQ(OFFSET(MPI_File_get_position, file), 0);
}

// Rank n has n ints.
static void ordered(void) {
    int total = ranks * (ranks - 1) / 2, first = me * (me - 1) / 2;
    int *out = series(me, first), *again = series(me, total + first), *in = blank(me), *all = blank(2 * total);
    view(0, MPI_INT, MPI_INT, "native");
    MPI_File_write_ordered(file, out, me, MPI_INT, &status);
    MPI_File_write_ordered_begin(file, again, me, MPI_INT);
    MPI_File_write_ordered_end(file, again, &status);
    MOVED(me, MPI_INT);
    EQ(stored(all, (2 * total + 1) * sizeof(int)), 2 * total * sizeof(int));
    SERIES(all, 2 * total, 0);
    MPI_File_seek_shared(file, -2 * total, MPI_SEEK_CUR);
    MPI_File_read_ordered(file, again, me, MPI_INT, &status);
    MPI_File_read_ordered_begin_c(file, in, me, MPI_INT);
    MPI_File_read_ordered_end(file, in, &status);
    SERIES(again, me, first);
    SERIES(in, me, total + first);
    free(out);
}

// All ranks overwrite the same scattered ints, and nobody sees a mixture.
static void atomic_mode(void) {
    enum { COUNT = 64 };
    int data[COUNT];
    view(0, MPI_INT, every(2000, 1, MPI_INT), "native");
    EQ(GET(MPI_File_get_atomicity, file), 0);
    MPI_File_set_atomicity(file, 1);
    EQ(GET(MPI_File_get_atomicity, file), 1);
    FOR(round, 30) {
        FOR(i, COUNT) data[i] = me * 100 + round;
        MPI_File_write_at(file, 0, data, COUNT, MPI_INT, &status);
        MPI_File_read_at(file, 0, data, COUNT, MPI_INT, &status);
        FOR(i, COUNT) EQ(data[i], data[0]);
    }
}

// A nonblocking collective waits for nobody, and its request is like any other.
static void requests(void) {
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int token;
    if (me > 0) MPI_Recv(&token, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    FOR(i, 3) MPI_File_iwrite_at_all(file, 3 * me, "abc", i, MPI_CHAR, &requests[i]);
    if (next > 0) MPI_Ssend(&me, 1, MPI_INT, next, 0, WORLD);
    MPI_Request_free(&requests[0]);
    MPI_Cancel(&requests[1]);
    MPI_Waitall(3, requests, statuses);
    FOR(i, 3) EQ(GET(MPI_Get_count, &statuses[i], MPI_CHAR), i);
    FOR(i, 3) TRUE(requests[i] == MPI_REQUEST_NULL);
}

int main(void) {
    begin();
    FOR(form, FORMS) {
        IN_NEW_FILE(FOR(c, LENGTH(COUNTS)) offsets_and_individual_pointers(form, COUNTS[c]));
        IN_NEW_FILE(short_reads(form));
    }
    IN_NEW_FILE(shared_pointer());
    IN_NEW_FILE(ordered());
    IN_NEW_FILE(atomic_mode());
    IN_NEW_FILE(requests());
    return end();
}
