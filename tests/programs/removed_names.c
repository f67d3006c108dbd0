// The MPI-1 names that later standards removed, with the bound markers.
#include "check.h"

static int handled;
static void count_error(MPI_Comm *comm, int *code, ...) { handled += *comm == WORLD && class_of(*code) == MPI_ERR_RANK; }

#define BOUNDS(type, lower, upper) do { \
    MPI_Aint lb_, ub_, extent_; \
    MPI_Type_lb(type, &lb_); MPI_Type_ub(type, &ub_); MPI_Type_extent(type, &extent_); \
    EQ(lb_, lower); EQ(ub_, upper); EQ(extent_, (upper) - (lower)); \
} while (0)

static void markers(void) {
    MPI_Datatype marked, twice, spaced, column;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    BOUNDS(marked, -3, 6);
    MPI_Type_contiguous(2, marked, &twice);
    BOUNDS(twice, -3, 15);
    EQ(GET(MPI_Type_size, twice), 8);

    // An upper marker alone, below the end of the data: columns that interleave.
    MPI_Type_hvector(2, 1, 12, MPI_INT, &spaced);
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){spaced, MPI_UB}, &column);
    BOUNDS(column, 0, 4);
    MPI_Type_commit(&column);
    int rows[6] = {1, 2, 3, 4, 5, 6}, columns[6];
    MPI_Sendrecv(rows, 3, column, next, 0, columns, 6, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    INTS(columns, 1, 4, 2, 5, 3, 6);
    MPI_Type_free(&marked), MPI_Type_free(&twice), MPI_Type_free(&spaced), MPI_Type_free(&column);
}

static void addresses(void) {
    int data[4];
    MPI_Aint first, last;
    MPI_Datatype ends;
    MPI_Address(data, &first);
    MPI_Address(data + 3, &last);
    MPI_Type_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){0, last - first}, MPI_INT, &ends);
    BOUNDS(ends, 0, 16);
    MPI_Type_free(&ends);
}

static void handlers(void) {
    MPI_Errhandler made, found;
    MPI_Errhandler_create(count_error, &made);
    MPI_Errhandler_set(WORLD, made);
    MPI_Errhandler_get(WORLD, &found);
    TRUE(found == made);
    MPI_Send(NULL, 0, MPI_INT, ranks, 0, WORLD);
    EQ(handled, 1);
}

int main(void) {
    begin();
    RUN(markers());
    RUN(addresses());
    RUN(handlers());
    return end();
}
