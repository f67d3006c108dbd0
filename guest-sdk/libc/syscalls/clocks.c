/* The clocks, and the rank's use of the processor and of memory. */
#include "internal.h"

#include <sys/resource.h>
#include <sys/times.h>

/* What `sysconf(_SC_CLK_TCK)` gives. */
enum { TICKS_PER_SECOND = 100 };
/* A bit of the clocks that `pthread_getcpuclockid` gives. */
enum { OF_A_THREAD = 4 };

/* WASI's number for one of Linux's clocks, or -1. The negative ones come from `clock_getcpuclockid`. */
static int host_clock(int clock) {
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI: return WASI_REALTIME;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME: return WASI_MONOTONIC;
    case CLOCK_PROCESS_CPUTIME_ID: return WASI_PROCESS_CPUTIME;
    case CLOCK_THREAD_CPUTIME_ID: return WASI_THREAD_CPUTIME;
    }
    if (clock >= 0) return -1;
    /* A thread can read no other's clock. */
    return !(clock & OF_A_THREAD) ? WASI_PROCESS_CPUTIME : ~(clock >> 3) == __sys_gettid() ? WASI_THREAD_CPUTIME : -1;
}

static int64_t read_clock(int host_clock) {
    uint64_t nanoseconds = 0;
    __wasi_clock_time_get(host_clock, 0, AT(&nanoseconds));
    return nanoseconds;
}

int64_t __sys_now(void) { return read_clock(WASI_MONOTONIC); }

int64_t __sys_deadline(const struct timespec *length) {
    if (!length) return NEVER;
    if (length->tv_sec < 0 || (unsigned long)length->tv_nsec >= BILLION) return -EINVAL;
    return length->tv_sec >= NEVER / BILLION / 2 ? NEVER : __sys_now() + length->tv_sec * BILLION + length->tv_nsec;
}

long __sys_clock_gettime(int clock, struct timespec *into) {
    if (host_clock(clock) < 0) return -EINVAL;
    *into = to_timespec(read_clock(host_clock(clock)));
    return 0;
}

long __sys_clock_getres(int clock, struct timespec *into) {
    uint64_t nanoseconds;
    if (host_clock(clock) < 0) return -EINVAL;
    TRY(__sys_error(__wasi_clock_res_get(WASI_MONOTONIC, AT(&nanoseconds))));
    if (into) *into = to_timespec(nanoseconds);
    return 0;
}

/* The host's work for a rank counts as user time too. */
long __sys_times(struct tms *into) {
    if (into) *into = (struct tms){.tms_utime = read_clock(WASI_PROCESS_CPUTIME) / (BILLION / TICKS_PER_SECOND)};
    return __sys_now() / (BILLION / TICKS_PER_SECOND);
}

long __sys_getrusage(int who, struct rusage *into) {
    if (who != RUSAGE_SELF && who != RUSAGE_THREAD && who != RUSAGE_CHILDREN) return -EINVAL;
    *into = (struct rusage){0};
    if (who == RUSAGE_CHILDREN) return 0;
    int64_t used = read_clock(who == RUSAGE_THREAD ? WASI_THREAD_CPUTIME : WASI_PROCESS_CPUTIME);
    into->ru_utime = (struct timeval){used / BILLION, used % BILLION / 1000};
    into->ru_maxrss = __sys_memory_size() / 1024;
    return 0;
}
