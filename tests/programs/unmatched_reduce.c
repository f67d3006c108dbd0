// Ranks that disagree on a reduction's op do not get a result.
#include "check.h"

int main(void) {
    int total;
    begin();
    MPI_Reduce(&me, &total, 1, MPI_INT, me == 0 ? MPI_MAX : MPI_SUM, 0, WORLD);
    return end();
}
