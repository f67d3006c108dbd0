// check.h for OpenSHMEM programs.
#include <shmem.h>

#include "check.h"

#define EVERYONE SHMEM_TEAM_WORLD

static inline void begin_shmem(void) {
    shmem_init();
    me = shmem_my_pe();
    ranks = shmem_n_pes();
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
}

static inline int end_shmem(void) {
    shmem_finalize();
    return verdict();
}

// Runs a test, and keeps its accesses apart from the next one's.
#undef RUN
#define RUN(test) do { test; shmem_barrier_all(); } while (0)
