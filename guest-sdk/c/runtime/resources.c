/* Resource usage and limits. WASI has no clock of processor time, so wall time is used instead. */
#include <errno.h>
#include <sys/resource.h>
#include <time.h>

#include "host.h"

extern char __stack_low, __stack_high;

WEAK int getrusage(int who, struct rusage *usage) {
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN) return errno = EINVAL, -1;
    *usage = (struct rusage){0};
    if (who == RUSAGE_SELF) {
        clock_t used = clock();
        usage->ru_utime = (struct timeval){used / CLOCKS_PER_SEC, used % CLOCKS_PER_SEC / (CLOCKS_PER_SEC / 1000000)};
        usage->ru_maxrss = __builtin_wasm_memory_size(0) * 64;
    }
    return 0;
}

WEAK int getrlimit(int resource, struct rlimit *limit) {
    if (resource < RLIMIT_CPU || resource > RLIMIT_AS) return errno = EINVAL, -1;
    rlim_t most = resource == RLIMIT_STACK ? (rlim_t)(&__stack_high - &__stack_low) : RLIM_INFINITY;
    *limit = (struct rlimit){most, most};
    return 0;
}

/* No limit can change while a rank runs. */
WEAK int setrlimit(int resource, const struct rlimit *wanted) {
    struct rlimit limit;
    if (getrlimit(resource, &limit)) return -1;
    return wanted->rlim_cur == limit.rlim_cur && wanted->rlim_max == limit.rlim_max ? 0 : (errno = EPERM, -1);
}
