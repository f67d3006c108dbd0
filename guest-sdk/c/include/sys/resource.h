/* Replaces WASI's header, whose struct rusage has only the two times. */
#ifndef RMPI_SYS_RESOURCE_H
#define RMPI_SYS_RESOURCE_H

#include <stdint.h>
#include <sys/time.h>

#define RUSAGE_SELF 1
#define RUSAGE_THREAD RUSAGE_SELF
#define RUSAGE_CHILDREN 2

struct rusage {
    struct timeval ru_utime, ru_stime;
    long ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap;
    long ru_inblock, ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw;
};

#define RLIMIT_CPU 0
#define RLIMIT_FSIZE 1
#define RLIMIT_DATA 2
#define RLIMIT_STACK 3
#define RLIMIT_CORE 4
#define RLIMIT_NOFILE 7
#define RLIMIT_AS 9
#define RLIM_INFINITY UINT64_MAX

typedef uint64_t rlim_t;

struct rlimit {
    rlim_t rlim_cur, rlim_max;
};

#ifdef __cplusplus
extern "C" {
#endif
int getrusage(int, struct rusage *);
int getrlimit(int, struct rlimit *);
int setrlimit(int, const struct rlimit *);
#ifdef __cplusplus
}
#endif

#endif
