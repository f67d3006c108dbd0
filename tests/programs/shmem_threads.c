// Threads that use OpenSHMEM at the same time, each with a context of its own.
#include <pthread.h>

#include "check_shmem.h"

enum { THREADS = 3, ROUNDS = 40 };
static long counter, flags[THREADS];

static void *count_and_signal(void *number) {
    shmem_ctx_t context;
    EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
    FOR(round, ROUNDS) {
        shmem_ctx_long_atomic_inc(context, &counter, 0);
        shmem_ctx_long_p(context, &flags[(long)number], round + 1, next);
        shmem_ctx_quiet(context);
        shmem_long_wait_until(&flags[(long)number], SHMEM_CMP_GT, round);
    }
    shmem_ctx_destroy(context);
    return NULL;
}

static volatile long turn;

// A plain store ends the others' waits, whether its thread then waits, spins or ends.
static void *pass_turn(void *number) {
    FOR(round, ROUNDS) {
        long own = round * THREADS + (long)number;
        if (number == 0 && round < 3)
            while (turn != own) {}
        shmem_long_wait_until((long *)&turn, SHMEM_CMP_EQ, own);
        turn++;
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    EQ(GET(shmem_init_thread, SHMEM_THREAD_MULTIPLE), SHMEM_THREAD_MULTIPLE);
    begin_shmem();
    FOR(i, THREADS) pthread_create(&threads[i], NULL, count_and_signal, (void *)(long)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    FOR(i, THREADS) pthread_create(&threads[i], NULL, pass_turn, (void *)(long)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    EQ(turn, THREADS * ROUNDS);
    shmem_barrier_all();
    EQ(counter, me == 0 ? ranks * THREADS * ROUNDS : 0);
    return end_shmem();
}
