/* musl's system calls become calls of the functions in syscall_table.h. The number is nearly always
 * a constant, so a program links only the calls that it can reach. */
#include "syscall_table.h"

#define __SYSCALL_LL_E(x) (x)
#define __SYSCALL_LL_O(x) (x)
#define IPC_64 0

#define ARGUMENTS_0
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e
#define ARGUMENTS_6 a, b, c, d, e, f

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wint-conversion"

__attribute__((always_inline)) static inline long __syscall6(long n, long a, long b, long c, long d, long e, long f) {
    long result = -ENOSYS;
    /* These touch nothing that threads share, and some are called very often. */
    int locks = __sys_has_threads && n != __NR_futex && n != __NR_clock_gettime && n != __NR_sched_yield && n != __NR_exit;
    if (locks) __sys_lock();
    switch (n) {
#define CASE(name, count, ...) case __NR_##name: result = __sys_##name(ARGUMENTS_##count); break;
        SYSCALL_TABLE(CASE)
#undef CASE
    }
    if (locks) __sys_unlock();
    if (__sys_signal_hook) {
        if (n == __NR_writev || n == __NR_lseek || n == __NR_ioctl) __sys_defers_signals = 1;
        else __sys_deliver_signals();
    }
    return result;
}

/* It is linked if the program can cancel a thread. */
__attribute__((__weak__)) long __sys_cancellation_point(void);

/* A system call that is a cancellation point. */
__attribute__((always_inline)) static inline long __syscall6_cp(long n, long a, long b, long c, long d, long e, long f) {
    int can_cancel = __sys_cancellation_point && n != __NR_close;
    long result = (can_cancel ? __sys_cancellation_point() : 0) ?: __syscall6(n, a, b, c, d, e, f);
    return (can_cancel && result == -EINTR ? __sys_cancellation_point() : 0) ?: result;
}

#pragma clang diagnostic pop

#define SHORTER __attribute__((always_inline)) static inline long
SHORTER __syscall0(long n) { return __syscall6(n, 0, 0, 0, 0, 0, 0); }
SHORTER __syscall1(long n, long a) { return __syscall6(n, a, 0, 0, 0, 0, 0); }
SHORTER __syscall2(long n, long a, long b) { return __syscall6(n, a, b, 0, 0, 0, 0); }
SHORTER __syscall3(long n, long a, long b, long c) { return __syscall6(n, a, b, c, 0, 0, 0); }
SHORTER __syscall4(long n, long a, long b, long c, long d) { return __syscall6(n, a, b, c, d, 0, 0); }
SHORTER __syscall5(long n, long a, long b, long c, long d, long e) { return __syscall6(n, a, b, c, d, e, 0); }
#undef SHORTER
