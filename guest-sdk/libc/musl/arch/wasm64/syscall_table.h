/* The system calls of Linux that a rank has. `guest-sdk/libc/syscalls` defines the function
 * `__sys_NAME` for each, which returns a result or a negated errno. Any other fails with ENOSYS.
 *
 * A row has the name, the number of parameters, and the parameters. */
#define SYSCALL_TABLE(ROW)                                                                                  \
    /* descriptors.c */                                                                                     \
    ROW(close, 1, int fd)                                                                                   \
    ROW(dup, 1, int fd)                                                                                     \
    ROW(dup3, 3, int fd, int copy, int flags)                                                               \
    ROW(fcntl, 3, int fd, int command, long argument)                                                       \
    ROW(ioctl, 3, int fd, unsigned request, void *argument)                                                 \
    /* transfers.c */                                                                                       \
    ROW(read, 3, int fd, void *into, unsigned long length)                                                  \
    ROW(write, 3, int fd, const void *from, unsigned long length)                                           \
    ROW(readv, 3, int fd, const struct iovec *buffers, int count)                                           \
    ROW(writev, 3, int fd, const struct iovec *buffers, int count)                                          \
    ROW(pread64, 4, int fd, void *into, unsigned long length, long offset)                                  \
    ROW(pwrite64, 4, int fd, const void *from, unsigned long length, long offset)                           \
    ROW(preadv, 4, int fd, const struct iovec *buffers, int count, long offset)                             \
    ROW(pwritev, 4, int fd, const struct iovec *buffers, int count, long offset)                            \
    ROW(copy_file_range, 5, int from, long *from_offset, int to, long *to_offset, unsigned long length)     \
    ROW(sendfile, 4, int to, int from, long *offset, unsigned long length)                                  \
    ROW(lseek, 3, int fd, long offset, int whence)                                                          \
    ROW(ftruncate, 2, int fd, long size)                                                                    \
    ROW(fallocate, 4, int fd, int mode, long offset, long length)                                           \
    ROW(fadvise64, 4, int fd, long offset, long length, int advice)                                         \
    ROW(fsync, 1, int fd)                                                                                   \
    ROW(fdatasync, 1, int fd)                                                                               \
    /* paths.c */                                                                                           \
    ROW(getcwd, 2, char *into, unsigned long capacity)                                                      \
    ROW(chdir, 1, const char *path)                                                                         \
    ROW(fchdir, 1, int fd)                                                                                  \
    /* names.c */                                                                                           \
    ROW(openat, 3, int folder, const char *path, int flags)                                                 \
    ROW(truncate, 2, const char *path, long size)                                                           \
    ROW(mkdirat, 2, int folder, const char *path)                                                           \
    ROW(unlinkat, 3, int folder, const char *path, int flags)                                               \
    ROW(renameat, 4, int folder, const char *path, int new_folder, const char *new_path)                    \
    ROW(linkat, 5, int folder, const char *path, int new_folder, const char *new_path, int flags)           \
    ROW(symlinkat, 3, const char *target, int folder, const char *path)                                     \
    ROW(readlinkat, 4, int folder, const char *path, char *into, unsigned long capacity)                    \
    ROW(getdents64, 3, int fd, void *into, unsigned capacity)                                               \
    /* metadata.c */                                                                                        \
    ROW(fstat, 2, int fd, struct stat *into)                                                                \
    ROW(newfstatat, 4, int folder, const char *path, struct stat *into, int flags)                          \
    ROW(faccessat, 3, int folder, const char *path, int access)                                             \
    ROW(fchmod, 2, int fd, unsigned mode)                                                                   \
    ROW(fchmodat, 3, int folder, const char *path, unsigned mode)                                           \
    ROW(umask, 1, unsigned mask)                                                                            \
    ROW(utimensat, 4, int folder, const char *path, const struct timespec *times, int flags)                \
    /* locks.c */                                                                                           \
    ROW(flock, 2, int fd, int operation)                                                                    \
    /* mappings.c */                                                                                        \
    ROW(mmap, 6, void *address, unsigned long length, int protection, int flags, int fd, long offset)       \
    ROW(munmap, 2, void *address, unsigned long length)                                                     \
    ROW(msync, 3, void *address, unsigned long length, int flags)                                           \
    ROW(mprotect, 3, void *address, unsigned long length, int protection)                                   \
    ROW(madvise, 3, void *address, unsigned long length, int advice)                                        \
    /* clocks.c */                                                                                          \
    ROW(clock_gettime, 2, int clock, struct timespec *into)                                                 \
    ROW(clock_getres, 2, int clock, struct timespec *into)                                                  \
    ROW(times, 1, struct tms *into)                                                                         \
    ROW(getrusage, 2, int who, struct rusage *into)                                                         \
    /* waits.c */                                                                                           \
    ROW(nanosleep, 2, const struct timespec *length, struct timespec *rest)                                 \
    ROW(clock_nanosleep, 4, int clock, int flags, const struct timespec *time, struct timespec *rest)       \
    ROW(ppoll, 4, struct pollfd *files, unsigned long count, const struct timespec *limit,                  \
        const unsigned long *mask)                                                                          \
    ROW(pselect6, 6, int count, unsigned long *readers, unsigned long *writers, unsigned long *exceptional, \
        const struct timespec *limit, const unsigned long *const *mask)                                     \
    ROW(sched_yield, 0, void)                                                                               \
    /* threads.c */                                                                                         \
    ROW(futex, 4, volatile int *word, int operation, int value, const struct timespec *limit)               \
    ROW(gettid, 0, void)                                                                                    \
    ROW(exit, 0, void)                                                                                      \
    /* signals.c */                                                                                         \
    ROW(rt_sigaction, 3, int signal, const void *action, void *old)                                         \
    ROW(rt_sigprocmask, 3, int how, const unsigned long *set, unsigned long *old)                           \
    ROW(rt_sigpending, 1, unsigned long *into)                                                              \
    ROW(rt_sigsuspend, 1, const unsigned long *mask)                                                        \
    ROW(rt_sigtimedwait, 3, const unsigned long *set, void *info, const struct timespec *limit)             \
    ROW(kill, 2, int process, int signal)                                                                   \
    ROW(tkill, 2, int thread, int signal)                                                                   \
    ROW(setitimer, 3, int which, const struct itimerval *timer, struct itimerval *old)                      \
    ROW(getitimer, 2, int which, struct itimerval *into)                                                    \
    /* process.c */                                                                                         \
    ROW(exit_group, 1, int status)                                                                          \
    ROW(getpid, 0, void)                                                                                    \
    ROW(getppid, 0, void)                                                                                   \
    ROW(getpgid, 1, int process)                                                                            \
    ROW(getuid, 0, void)                                                                                    \
    ROW(geteuid, 0, void)                                                                                   \
    ROW(getgid, 0, void)                                                                                    \
    ROW(getegid, 0, void)                                                                                   \
    ROW(wait4, 0, void)                                                                                     \
    ROW(uname, 1, struct utsname *into)                                                                     \
    ROW(sysinfo, 1, struct sysinfo *into)                                                                   \
    ROW(prlimit64, 4, int process, int resource, const struct rlimit *wanted, struct rlimit *old)           \
    ROW(sched_getaffinity, 3, int process, unsigned long bytes, unsigned long *into)                        \
    ROW(sched_setaffinity, 3, int process, unsigned long bytes, const unsigned char *set)                   \
    ROW(getcpu, 2, unsigned *processor, unsigned *node)                                                     \
    ROW(getrandom, 2, void *into, unsigned long length)

struct iovec;
struct itimerval;
struct pollfd;
struct rlimit;
struct rusage;
struct stat;
struct sysinfo;
struct timespec;
struct tms;
struct utsname;

#define DECLARE_SYSCALL(name, count, ...) long __sys_##name(__VA_ARGS__);
SYSCALL_TABLE(DECLARE_SYSCALL)
#undef DECLARE_SYSCALL

/* Runs the handlers of the signals that are due, and says whether there were any. It is null while
 * the program has no handler and no timer. */
extern int (*__sys_signal_hook)(void);
/* Runs that hook if it is set. */
int __sys_deliver_signals(void);

/* Set for good when the first thread is started. */
extern int __sys_has_threads;
/* The one lock on all that the system calls and libmpi keep. A thread may take it again, and gives it up
 * while it waits or runs the program's code. These do nothing in a rank without threads. */
void __sys_lock(void);
void __sys_unlock(void);
/* A plain lock on a word that starts as 0. */
void __sys_lock_word(int *word);
void __sys_unlock_word(int *word);
/* The value of an expression, which holds such a lock if the rank has threads. */
#define __SYS_LOCKED(word, expression)                  \
    ({                                                  \
        if (__sys_has_threads) __sys_lock_word(word);   \
        __auto_type __value = (expression);             \
        if (__sys_has_threads) __sys_unlock_word(word); \
        __value;                                        \
    })

/* Set when stdio has called the host. Its buffers are then half updated, and a handler that prints
 * would repeat or lose output, so stdio runs the hook itself once they are in order. */
extern __thread int __sys_defers_signals;

static inline void __sys_deliver_deferred_signals(void) {
    if (!__sys_defers_signals) return;
    __sys_defers_signals = 0;
    __sys_deliver_signals();
}
