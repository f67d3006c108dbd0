// An error that the library finds by itself names the argument.
#include "check.h"

int main(void) {
    begin();
    MPI_Comm_size(WORLD, NULL);
    return end();
}
