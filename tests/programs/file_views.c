// Views: interleaved writes, positions, and random patterns against a model.
#include "files.h"

static void interleaved(int length, int blocks) {
    int count = length * blocks, *out = blank(count), *all = blank(count * ranks);
    FOR(i, count) out[i] = (i / length * ranks + me) * length + i % length;
    view(me * length * sizeof(int), MPI_INT, every(ranks * length, length, MPI_INT), "native");
    // Independent writes, all at once.
    MPI_File_write(file, out, count, MPI_INT, &status);
    EQ(stored(all, (count * ranks + 1) * sizeof(int)), count * ranks * sizeof(int));
    SERIES(all, count * ranks, 0);
    free(out);
}

static void positions(void) {
    MPI_Offset displacement;
    MPI_Datatype etype, filetype;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &displacement, &etype, &filetype, name);
    TRUE(displacement == 0 && etype == MPI_BYTE && filetype == MPI_BYTE);
    TEXT(name, "native");

    // Ints at bytes 10, 14, 30, 34, 50, ...
    MPI_File_seek(file, 3, MPI_SEEK_SET);
    view(10, MPI_INT, every(5, 2, MPI_INT), "internal");
    EQ(OFFSET(MPI_File_get_position, file), 0);
    EQ(OFFSET(MPI_File_get_byte_offset, file, 3), 34);
    EQ(OFFSET(MPI_File_get_byte_offset, file, 1LL << 33), 10 + (20LL << 32));
    int sizes[] = {0, 10, 11, 18, 30, 34, 35}, ends[] = {0, 0, 1, 2, 2, 3, 4};
    FOR(i, LENGTH(sizes)) {
        MPI_File_set_size(file, sizes[i]);
        MPI_File_seek(file, 0, MPI_SEEK_END);
        EQ(OFFSET(MPI_File_get_position, file), ends[i]);
    }

    int count[3], combiner;
    MPI_File_get_view(file, &displacement, &etype, &filetype, name);
    MPI_Type_get_envelope(filetype, count, count + 1, count + 2, &combiner);
    TRUE(displacement == 10 && etype == MPI_INT && combiner == MPI_COMBINER_SUBARRAY);
    TEXT(name, "internal");
    MPI_Type_free(&filetype);
    EQ(OFFSET(MPI_File_get_byte_offset, file, 2), 30);
}

static void empty_view(void) {
    MPI_Datatype nothing;
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_File_set_size(file, 100);
    view(0, MPI_INT, nothing, "native");
    MPI_File_write_all(file, NULL, 0, MPI_INT, &status);
    MPI_File_read_all(file, (int[]){0}, 1, MPI_INT, &status);
    MOVED(0, MPI_INT);
}

enum { BLOCKS = 6, ROOM = 60000 };
typedef struct { int places[BLOCKS * 4], size, extent; MPI_Datatype type; } Pattern;

static Pattern random_pattern(int widest_gap) {
    Pattern made = {0};
    int lengths[BLOCKS], starts[BLOCKS];
    FOR(block, BLOCKS) {
        starts[block] = made.extent + rand() % 2 * (rand() % widest_gap);
        lengths[block] = rand() % 4 + (block == 0);
        FOR(i, lengths[block]) made.places[made.size++] = starts[block] + i;
        made.extent = starts[block] + lengths[block];
    }
    MPI_Datatype blocks;
    MPI_Type_indexed(BLOCKS, lengths, starts, MPI_INT, &blocks);
    MPI_Type_create_resized(blocks, 0, made.extent * sizeof(int), &made.type);
    MPI_Type_commit(&made.type);
    MPI_Type_free(&blocks);
    return made;
}

static int place(const Pattern *pattern, int n) { return n / pattern->size * pattern->extent + pattern->places[n % pattern->size]; }

// All ranks draw the same numbers. One writes, and all read, also across the end of the file.
static void against_a_model(int seed) {
    static int model[ROOM], actual[ROOM], data[1000];
    srand(seed);
    Pattern in_file = random_pattern(seed % 2 ? 4 : 1500), in_memory = random_pattern(4);
    int items = rand() % 3 + 1, count = items * in_memory.size, offset = rand() % 5, end = place(&in_file, offset + count - 1) + 1;
    if (end > ROOM) return;
    memset(model, 0, sizeof model);
    FOR(i, LENGTH(data)) data[i] = i + 1;
    FOR(n, count) model[place(&in_file, offset + n)] = data[place(&in_memory, n)];
    MPI_File_set_size(file, 0);
    view(0, MPI_INT, in_file.type, "native");
    if (me == seed % ranks) MPI_File_write_at(file, offset, data, items, in_memory.type, &status);
    EQ(stored(actual, sizeof actual), end * sizeof(int));
    EQ(memcmp(actual, model, end * sizeof(int)), 0);

    int cut = end - rand() % 2 * (rand() % end), left = 0;
    MPI_File_set_size(file, cut * sizeof(int));
    memset(data, 0, sizeof data);
    MPI_File_read_at_all(file, offset, data, items, in_memory.type, &status);
    FOR(n, count) if (place(&in_file, offset + n) < cut) data[place(&in_memory, n)] -= place(&in_memory, n) + 1, left++;
    FOR(i, LENGTH(data)) EQ(data[i], 0);
    MOVED(left, MPI_INT);
    MPI_Type_free(&in_memory.type);
}

int main(void) {
    begin();
    IN_NEW_FILE(interleaved(1, 2000));
    IN_NEW_FILE(interleaved(LARGEST, 3));
    IN_NEW_FILE(positions());
    IN_NEW_FILE(empty_view());
    IN_NEW_FILE(FOR(seed, 60) against_a_model(seed));
    return end();
}
