// Each datatype constructor: which ints it selects, its bounds and how it decodes. Then packing.
#include <stddef.h>
#include <stdint.h>

#include "check.h"

// Sends one item out of a series, and gets back the positions that it selects. Frees the type.
#define SELECTS(type, lower, extent, ...) do { \
    int want[] = {__VA_ARGS__}; \
    selects(__LINE__, type, lower, extent, want, LENGTH(want)); \
} while (0)

static void selects(int line, MPI_Datatype type, int lower, int extent, const int *want, int count) {
    enum { ORIGIN = 50, ROOM = 200 };
    int *out = series(ROOM, -ORIGIN), *in = blank(count), *back = calloc(ROOM, sizeof *back), written = 0;
    MPI_Aint got_lower, got_extent;
    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &got_lower, &got_extent);
    same(line, "the lower bound", got_lower, lower * (int)sizeof(int));
    same(line, "the extent", got_extent, extent * (int)sizeof(int));
    same(line, "the size", GET(MPI_Type_size, type), count * sizeof(int));
    MPI_Sendrecv(out + ORIGIN, 1, type, next, 0, in, count, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    FOR(i, count) same(line, "a selected position", in[i], want[i]), in[i] = i + 1;
    MPI_Sendrecv(in, count, MPI_INT, next, 0, back + ORIGIN, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    FOR(i, count) same(line, "a filled position", back[ORIGIN + want[i]], i + 1);
    FOR(i, ROOM) written += back[i] != 0;
    same(line, "the number of ints written", written, count);
    MPI_Type_free(&type);
    TRUE(type == MPI_DATATYPE_NULL);
    free(out), free(in), free(back);
}

static int integers[32];
static MPI_Aint addresses[8];
static MPI_Count large[16];
static MPI_Datatype parts[4];

static void decodes(int line, MPI_Datatype type, int combiner, int n_integers, int n_addresses, int n_large, int n_parts) {
    MPI_Count got[4];
    int small[3], got_combiner;
    MPI_Type_get_envelope_c(type, &got[0], &got[1], &got[2], &got[3], &got_combiner);
    same(line, "the combiner", got_combiner, combiner);
    int want[] = {n_integers, n_addresses, n_large, n_parts};
    FOR(i, 4) same(line, "a length in the envelope", got[i], want[i]);
    if (n_large) {
        MPI_Type_get_contents_c(type, got[0], got[1], got[2], got[3], integers, addresses, large, parts);
    } else {
        MPI_Type_get_envelope(type, &small[0], &small[1], &small[2], &got_combiner);
        MPI_Type_get_contents(type, small[0], small[1], small[2], integers, addresses, parts);
    }
}
#define DECODES(type, combiner, ...) decodes(__LINE__, type, MPI_COMBINER_##combiner, __VA_ARGS__)

static void constructors(void) {
    MPI_Datatype t, inner;
    int lengths[] = {2, 0, 1}, places[] = {5, 9, -1};
    MPI_Aint bytes[] = {20, 36, -4};

    MPI_Type_contiguous(3, MPI_INT, &t);
    DECODES(t, CONTIGUOUS, 1, 0, 0, 1);
    TRUE(integers[0] == 3 && parts[0] == MPI_INT);
    SELECTS(t, 0, 3, 0, 1, 2);
    MPI_Type_vector(3, 2, -4, MPI_INT, &t);
    DECODES(t, VECTOR, 3, 0, 0, 1);
    INTS(integers, 3, 2, -4);
    SELECTS(t, -8, 10, 0, 1, -4, -3, -8, -7);
    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &t);
    DECODES(t, HVECTOR, 2, 1, 0, 1);
    EQ(addresses[0], 12);
    SELECTS(t, 0, 4, 0, 3);
    MPI_Type_indexed(3, lengths, places, MPI_INT, &t);
    DECODES(t, INDEXED, 7, 0, 0, 1);
    INTS(integers, 3, 2, 0, 1, 5, 9, -1);
    SELECTS(t, -1, 8, 5, 6, -1);
    MPI_Type_create_hindexed(3, lengths, bytes, MPI_INT, &t);
    DECODES(t, HINDEXED, 4, 3, 0, 1);
    INTS(addresses, 20, 36, -4);
    SELECTS(t, -1, 8, 5, 6, -1);
    MPI_Type_create_hindexed(3, lengths, (MPI_Aint[]){20, INTPTR_MAX, -4}, MPI_INT, &t);
    SELECTS(t, -1, 8, 5, 6, -1);
    MPI_Type_create_indexed_block(3, 2, places, MPI_INT, &t);
    DECODES(t, INDEXED_BLOCK, 5, 0, 0, 1);
    SELECTS(t, -1, 12, 5, 6, 9, 10, -1, 0);
    MPI_Type_create_hindexed_block(3, 1, bytes, MPI_INT, &t);
    DECODES(t, HINDEXED_BLOCK, 2, 3, 0, 1);
    SELECTS(t, -1, 11, 5, 9, -1);

    MPI_Type_create_resized(MPI_INT, -4, 12, &inner);
    DECODES(inner, RESIZED, 0, 2, 0, 1);
    INTS(addresses, -4, 12);
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 24}, (MPI_Datatype[]){inner, inner}, &t);
    MPI_Type_free(&inner);
    DECODES(t, STRUCT, 3, 2, 0, 2);
    MPI_Aint lower, extent;
    MPI_Type_get_true_extent(t, &lower, &extent);
    TRUE(lower == 0 && extent == 28);
    SELECTS(parts[0], -1, 3, 0);
    MPI_Type_free(&parts[1]);
    MPI_Type_dup(t, &inner);
    SELECTS(t, -1, 9, 0, 3, 6);
    SELECTS(inner, -1, 9, 0, 3, 6);

    int sizes[] = {3, 4}, subsizes[] = {2, 2}, starts[] = {1, 2};
    MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &t);
    DECODES(t, SUBARRAY, 8, 0, 0, 1);
    SELECTS(t, 0, 12, 6, 7, 10, 11);
    MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &t);
    SELECTS(t, 0, 12, 7, 8, 10, 11);
    int ways[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, cuts[] = {MPI_DISTRIBUTE_DFLT_DARG, 1}, grid[] = {2, 2};
    MPI_Type_create_darray(4, 1, 2, sizes, ways, cuts, grid, MPI_ORDER_C, MPI_INT, &t);
    DECODES(t, DARRAY, 12, 0, 0, 1);
    SELECTS(t, 0, 12, 1, 3, 5, 7);

    MPI_Count sizes_c[] = {3, 4}, subsizes_c[] = {2, 2}, starts_c[] = {1, 2};
    MPI_Type_create_darray_c(4, 2, 2, sizes_c, ways, cuts, grid, MPI_ORDER_C, MPI_INT, &t);
    DECODES(t, DARRAY, 10, 0, 2, 1);
    INTS(large, 3, 4);
    INTS(integers, 4, 2, 2, ways[0], ways[1], cuts[0], 1, 2, 2, MPI_ORDER_C);
    SELECTS(t, 0, 12, 8, 10);
    MPI_Type_create_subarray_c(2, sizes_c, subsizes_c, starts_c, MPI_ORDER_C, MPI_INT, &t);
    DECODES(t, SUBARRAY, 2, 0, 6, 1);
    INTS(integers, 2, MPI_ORDER_C);
    INTS(large, 3, 4, 2, 2, 1, 2);
    SELECTS(t, 0, 12, 6, 7, 10, 11);
    MPI_Type_create_hindexed_c(2, starts_c, (MPI_Count[]){16, 0}, MPI_INT, &t);
    DECODES(t, HINDEXED, 0, 0, 5, 1);
    SELECTS(t, 0, 5, 4, 0, 1);
}

static void beyond_32_bits(void) {
    MPI_Datatype huge;
    MPI_Count size, lower, extent;
    MPI_Status status;
    MPI_Type_contiguous_c(3000000000, MPI_SHORT, &huge);
    MPI_Type_size_c(huge, &size);
    MPI_Type_get_extent_x(huge, &lower, &extent);
    TRUE(size == 6000000000 && extent == size && GET(MPI_Type_size, huge) == MPI_UNDEFINED);
    MPI_Status_set_elements_c(&status, MPI_SHORT, 3000000000);
    MPI_Get_count_c(&status, MPI_SHORT, &size);
    TRUE(size == 3000000000 && GET(MPI_Get_elements, &status, MPI_SHORT) == MPI_UNDEFINED);
    MPI_Type_free(&huge);
}

typedef struct { char letter; double weight; short counts[3]; } Record;

static void records(int count) {
    Record *out = calloc(count + 1, sizeof *out), *in = calloc(count + 1, sizeof *in);
    MPI_Datatype record, kinds[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Aint offsets[] = {offsetof(Record, letter), offsetof(Record, weight), offsetof(Record, counts)};
    MPI_Request request;
    MPI_Status status;
    MPI_Type_create_struct(3, (int[]){1, 1, 3}, offsets, kinds, &record);
    MPI_Type_commit(&record);
    FOR(i, count) out[i] = (Record){'a' + i % 26, me + i, {1, 2, i % 1000}};
    MPI_Isend(out, count, record, next, 1, WORLD, &request);
    MPI_Recv(in, count + 1, record, previous, 1, WORLD, &status);
    TRUE(GET(MPI_Get_count, &status, record) == count && GET(MPI_Get_elements, &status, record) == 5 * count);
    MPI_Type_free(&record);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    FOR(i, count) TRUE(in[i].letter == 'a' + i % 26 && in[i].weight == previous + i && in[i].counts[2] == i % 1000);
    free(out), free(in);
}

static void absolute_addresses_and_part_of_an_item(void) {
    static int far;
    int near[2] = {0, 0}, out[] = {me, 8};
    MPI_Aint places[2];
    MPI_Datatype both;
    MPI_Status status;
    MPI_Get_address(&far, &places[0]);
    MPI_Get_address(near, &places[1]);
    EQ(MPI_Aint_add(places[0], MPI_Aint_diff(places[1], places[0])), places[1]);
    MPI_Type_create_hindexed(2, (int[]){1, 2}, places, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Sendrecv(out, 2, MPI_INT, next, 2, MPI_BOTTOM, 1, both, previous, 2, WORLD, &status);
    TRUE(far == previous && near[0] == 8 && near[1] == 0);
    TRUE(GET(MPI_Get_count, &status, both) == MPI_UNDEFINED && GET(MPI_Get_elements, &status, both) == 2);
    MPI_Type_free(&both);
}

static void packing(void) {
    unsigned char packed[64], arrived[64];
    int numbers[] = {0x01020304, me}, position = 0, length, got[2];
    double half = 0.5, got_half;
    MPI_Pack(numbers, 2, MPI_INT, packed, sizeof packed, &position, WORLD);
    MPI_Pack(&half, 1, MPI_DOUBLE, packed, sizeof packed, &position, WORLD);
    TRUE(position <= GET(MPI_Pack_size, 2, MPI_INT, WORLD) + GET(MPI_Pack_size, 1, MPI_DOUBLE, WORLD));
    MPI_Sendrecv(packed, length = position, MPI_PACKED, next, 3, arrived, sizeof arrived, MPI_PACKED, previous, 3, WORLD, MPI_STATUS_IGNORE);
    position = 0;
    MPI_Unpack(arrived, length, &position, got, 2, MPI_INT, WORLD);
    MPI_Unpack(arrived, length, &position, &got_half, 1, MPI_DOUBLE, WORLD);
    TRUE(got[1] == previous && got_half == 0.5 && position == length);

    MPI_Aint at = 0, size;
    MPI_Pack_external("external32", numbers, 1, MPI_INT, packed, sizeof packed, &at);
    MPI_Pack_external("external32", &half, 1, MPI_DOUBLE, packed, sizeof packed, &at);
    INTS(packed, 1, 2, 3, 4, 0x3f, 0xe0, 0, 0, 0, 0, 0, 0);
    MPI_Pack_external_size("external32", 3, MPI_INT, &size);
    TRUE(at == 12 && size == 12);
    at = 4, got_half = 0;
    MPI_Unpack_external("external32", packed, 12, &at, &got_half, 1, MPI_DOUBLE);
    TRUE(at == 12 && got_half == 0.5);
}

static void predefined(void) {
    MPI_Datatype t, again;
    EQ(GET(MPI_Type_size, MPI_LONG), sizeof(long));
    EQ(GET(MPI_Type_size, MPI_AINT), sizeof(MPI_Aint));
    EQ(GET(MPI_Type_size, MPI_WCHAR), sizeof(wchar_t));
    EQ(GET(MPI_Type_size, MPI_LONG_DOUBLE), sizeof(long double));
    EQ(GET(MPI_Type_size, MPI_DOUBLE_INT), 12);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &t);
    EQ(GET(MPI_Type_size, t), 8);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 4, &t);
    TRUE(t == MPI_COMPLEX4);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &t);
    TRUE(t == MPI_DOUBLE_INT);
    MPI_Type_create_f90_real(10, 30, &t);
    MPI_Type_create_f90_real(10, 30, &again);
    TRUE(t == again && GET(MPI_Type_size, t) == 8);
    DECODES(t, F90_REAL, 2, 0, 0, 0);
    INTS(integers, 10, 30);
}

int main(void) {
    begin();
    constructors();
    beyond_32_bits();
    FOR(i, LENGTH(COUNTS)) records(COUNTS[i]);
    absolute_addresses_and_part_of_an_item();
    packing();
    predefined();
    return end();
}
