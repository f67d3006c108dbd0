// By default an error ends the job, with the function's name and the cause.
#include "check.h"

int main(void) {
    begin();
    if (me == 0) MPI_Send(&me, 1, MPI_INT, 99, 0, WORLD);
    return end();
}
