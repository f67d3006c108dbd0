// An address beyond 2 GiB works with MPI_BOTTOM.
#include "check.h"

static int low;

int main(void) {
    begin();
    // The pages in between are never touched.
    int *volatile high = NULL;
    FOR(i, 4) high = malloc(800 << 20);
    TRUE((uintptr_t)high > INT32_MAX);
    MPI_Aint places[2];
    MPI_Datatype both;
    MPI_Get_address(&low, &places[0]);
    MPI_Get_address(high, &places[1]);
    MPI_Type_create_hindexed_block(2, 1, places, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Sendrecv((int[]){4, 5}, 2, MPI_INT, next, 0, MPI_BOTTOM, 1, both, previous, 0, WORLD, MPI_STATUS_IGNORE);
    TRUE(low == 4 && *high == 5);
    MPI_Type_free(&both);
    return end();
}
