// OpenSHMEM and MPI open and close independently, and a program may wrap a function.
#include <pshmem.h>

#include "check_shmem.h"

static int cell, barriers;

void shmem_barrier_all(void) {
    barriers++;
    pshmem_barrier_all();
}

int main(void) {
    begin_shmem();
    int initialized;
    MPI_Initialized(&initialized);
    EQ(initialized, 0);
    MPI_Init(NULL, NULL);
    EQ(GET(MPI_Comm_rank, WORLD), me);

    // A PE that waits for its memory still moves its messages, or the large send would not end.
    int *in = shmem_calloc(LARGEST, sizeof *in), *out = series(LARGEST, me);
    MPI_Request request;
    MPI_Irecv(in, LARGEST, MPI_INT, previous, 0, WORLD, &request);
    MPI_Ssend(out, LARGEST, MPI_INT, next, 0, WORLD);
    shmem_atomic_inc(&cell, next);
    shmem_wait_until(&cell, SHMEM_CMP_EQ, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    EQ(shmem_g(&in[7], next), me + 7);
    shmem_barrier_all();
    EQ(barriers, 1);
    shmem_finalize();

    // start_pes needs no call to end it.
    start_pes(0);
    EQ(shmem_int_finc(&cell, next), 1);
    TRUE(_my_pe() == me && _num_pes() == ranks && !shmem_addr_accessible(in, me));
    return verdict();
}
