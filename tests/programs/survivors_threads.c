// A rank fails in one of its threads, while another thread waits in MPI, and so do the survivors' threads.
#include <mpi-ext.h>
#include <pthread.h>

#include "check.h"

static void *wait_for_last(void *error) {
    *(int *)error = MPI_Recv(NULL, 0, MPI_INT, ranks - 1, 0, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void *trap(void *unused) { __builtin_trap(); }

int main(void) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    locate(WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    pthread_t thread;
    int errors[2];
    pthread_create(&thread, NULL, me == ranks - 1 ? trap : wait_for_last, errors);
    wait_for_last(errors + 1);
    pthread_join(thread, NULL);
    FOR(i, 2) FAILS(errors[i], MPIX_ERR_PROC_FAILED);
    MPI_Comm survivors;
    MPIX_Comm_shrink(WORLD, &survivors);
    EQ(GET(MPI_Comm_size, survivors), ranks - 1);
    MPI_Comm_free(&survivors);
    return end();
}
