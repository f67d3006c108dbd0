// Each mistake, chosen by the variable MISTAKE, ends the job with the function's name and the cause.
#include "check_shmem.h"

#define MISTAKE(name) if (!strcmp(getenv("MISTAKE"), name))

static long global, lock;

int main(void) {
    MISTAKE("early") shmem_barrier_all();
    begin_shmem();
    long local = 0, *block = shmem_malloc(16), *freed = shmem_malloc(16);
    shmem_free(freed);
    MISTAKE("stack") shmem_p(&local, 1, next);
    MISTAKE("malloc") shmem_getmem(&local, malloc(4), 4, next);
    MISTAKE("freed") shmem_atomic_inc(freed, next);
    MISTAKE("overrun") shmem_iput(block, block, 4, 1, 2, next);
    MISTAKE("reduce") shmem_sum_reduce(EVERYONE, &global, &local, 1);
    MISTAKE("wait") shmem_wait_until(&local, SHMEM_CMP_EQ, 0);
    MISTAKE("free") shmem_free(freed);
    MISTAKE("sizes") shmem_malloc(8 + me);
    MISTAKE("pe") shmem_g(&global, ranks);
    MISTAKE("team") shmem_sync(SHMEM_TEAM_INVALID);
    MISTAKE("set") shmem_barrier(1, 0, 1, &global);
    MISTAKE("lock") shmem_clear_lock(&lock);
    MISTAKE("deadlock") shmem_wait_until(&global, SHMEM_CMP_NE, 0);
    return end_shmem();
}
