// A barrier that one rank alone calls is not completed by the others' MPI_Finalize.
#include "check.h"

int main(void) {
    begin();
    if (me == 0) MPI_Barrier(WORLD);
    return end();
}
