#include <shmem.h>

#include "cases.h"

static long flag;

int main(int argc, char **argv) {
    shmem_init();

    // run: 3 1
    // says: PE 0 waits in shmem_long_wait_until for another PE to write to its memory
    // says: PEs 1, 2 wait in shmem_barrier_all for PE 0
    // never: MPI_
    // never: rank
    CASE(nobody_sets_the_flag) {
        if (shmem_my_pe() == 0) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); // FAULT
        shmem_barrier_all(); // FAULT
    }

    // run: 2 6
    // says: PE 1 failed: shmem_long_p
    CASE(no_such_pe) {
        if (shmem_my_pe() == 1) shmem_long_p(&flag, 1, 2); // FAULT
    }

    // run: 2 1
    // says: PEs 0, 1 exited without calling shmem_finalize
    CASE(no_finalize) return 0;

    shmem_finalize();
}
