#include <omp.h>
#include <pthread.h>
#include <shmem.h>

#include "cases.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static char **arguments;

static void run(int thread);

static void *run_second(void *unused) {
    run(1);
    return unused;
}

static int depth(int n) {
    volatile int frame[1000] = {n};
    return frame[0] < 0 ? 0 : depth(n + 1) + frame[1];
}

int main(int argc, char **argv) {
    int level = strstr(argv[1], "single")       ? MPI_THREAD_SINGLE
                : strstr(argv[1], "funneled")   ? MPI_THREAD_FUNNELED
                : strstr(argv[1], "serialized") ? MPI_THREAD_SERIALIZED
                                                : MPI_THREAD_MULTIPLE;
    pthread_t other;
    MPI_Init_thread(NULL, NULL, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    arguments = argv;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&other, NULL, run_second, NULL);
    run(0);
    pthread_join(other, NULL);
    MPI_Finalize();
}

// Threads 0 and 1 both run each case.
static void run(int thread) {
    char **argv = arguments;

    // run: 2 1
    // says: thread 0 of ranks 0, 1 waits in pthread_join for a thread to end
    // says: thread 1 of ranks 0, 1 waits in MPI_Recv for a message from the other rank with tag 3
    // says: cycle: rank 0 -> 1 -> 0
    CASE(join_of_a_receiver) {
        if (thread == 1) MPI_Recv(&x, 1, MPI_INT, 1 - rank, 3, WORLD, IGNORE); // FAULT
    }

    // run: 1 1
    // says: thread 0 of rank 0 waits in pthread_mutex_lock for another thread to unlock the mutex
    // says: thread 1 of rank 0 waits in pthread_mutex_lock
    CASE(locks_in_two_orders) {
        pthread_mutex_lock(thread ? &second : &first);
        pthread_barrier_wait(&barrier);
        if (thread == 0) pthread_mutex_lock(&second); // FAULT
        if (thread == 1) pthread_mutex_lock(&first); // FAULT
    }

    // run: 2 1 --seed 1
    // says: waits in pthread_barrier_wait for the other threads to arrive
    // says: thread 1 of rank 1 waits in MPI_Barrier for rank 0
    CASE(two_kinds_of_barrier) {
        if (thread == 0) pthread_barrier_wait(&barrier); // FAULT
        if (thread == 1 && rank == 1) MPI_Barrier(WORLD); // FAULT
    }

    // run: 1 1
    // says: wait in an OpenMP barrier for the rest of its team
    // says: thread 0 of rank 0 waits in MPI_Recv
    // never: __kmp
    CASE(the_master_never_comes) {
#pragma omp parallel num_threads(3) if (thread == 0)
        {
            if (thread == 0 && omp_get_thread_num() == 0) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, IGNORE); // FAULT
#pragma omp barrier // FAULT
        }
    }

    // run: 1 1
    // says: waits in omp_set_lock for another thread to release the lock
    // says: thread 0 of rank 0 waits in the end of a parallel region for the rest of its team
    CASE(a_lock_is_never_released) {
        omp_lock_t lock;
        omp_init_lock(&lock);
        omp_set_lock(&lock);
#pragma omp parallel num_threads(3) if (thread == 0)
        if (omp_get_thread_num() == 1) omp_set_lock(&lock); // FAULT
    }

    // run: 1 1
    // says: in shmem_long_wait_until for another
    CASE(both_wait_for_a_store) {
        static long flag;
        if (thread == 0) shmem_init();
        pthread_barrier_wait(&barrier);
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); // FAULT
    }

    // run: 2 134
    // says: thread 1 of rank 1 trapped:
    // says: null pointer
    // never: __sys_
    CASE(a_null_pointer) {
        int *volatile nowhere = NULL;
        if (thread == 1 && rank == 1) *nowhere = 1; // FAULT
    }

    // run: 1 134
    // says: thread 1 of rank 0 trapped: stack overflow
    CASE(a_full_stack) {
        if (thread == 1) x = depth(0);
    }

    // run: 1 6
    // says: thread 1 of rank 0 failed: MPI_Send
    CASE(an_error) {
        if (thread == 1) MPI_Send(&x, 1, MPI_INT, 5, 0, WORLD); // FAULT
    }

    // run: 1 1 --check
    // says: a second thread called MPI, which MPI_Init and MPI_THREAD_SINGLE forbid
    CASE(single) {
        if (thread == 1) MPI_Barrier(WORLD); // FAULT
    }

    // run: 2 1 --check
    // says: which MPI_THREAD_FUNNELED forbids
    // says: called it in thread 1
    CASE(funneled) {
        MPI_Wtime();
        if (thread == 1) MPI_Barrier(WORLD); // FAULT
    }

    // run: 1 1 --check
    // says: two threads called MPI at once, which MPI_THREAD_SERIALIZED forbids
    CASE(serialized) {
        if (thread == 0) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, IGNORE); // FAULT
        if (thread == 1) MPI_Send(&y, 1, MPI_INT, 0, 0, WORLD); // FAULT
    }
}
