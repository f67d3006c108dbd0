/* The system calls of threads, and the locks of the libraries. The loader turns WebAssembly's
 * instructions for waiting and waking into calls of the host. */
#include "internal.h"

enum { FUTEX_WAIT, FUTEX_WAKE, FUTEX_REQUEUE = 3, FUTEX_FLAGS = 128 | 256 };
enum { WOKEN, DIFFERS, TIMED_OUT };
enum { UNLOCKED, LOCKED, CONTENDED };
/* A lock's holder on another core is most often done after this many looks. */
enum { SPINS = 400 };
/* The ids of later threads start here, above those of all ranks. */
enum { FIRST_THREAD_ID = 1 << 22 };

extern volatile int __thread_list_lock;

int __sys_has_threads;
__thread int __sys_thread_number;
static __thread bool is_later_thread;

static int library_lock;
/* How many times the thread has taken that. */
static __thread int lock_depth;

void __sys_begin_threads(void) {
    __sys_has_threads = 1;
    __sys_hooks_changed();
}

void __sys_begin_thread(int number) {
    __sys_thread_number = number, is_later_thread = true;
}

int __sys_thread_id(int number) { return FIRST_THREAD_ID + number; }

int __sys_number_of_thread(int id) {
    if (id >= FIRST_THREAD_ID) return id - FIRST_THREAD_ID < MOST_THREADS ? id - FIRST_THREAD_ID : -ESRCH;
    return id == __sys_getpid() ? 0 : -ESRCH;
}

long __sys_gettid(void) { return is_later_thread ? __sys_thread_id(__sys_thread_number) : __sys_getpid(); }

void __sys_interrupt_thread(int id) { __host_interrupt(__sys_number_of_thread(id)); }

/* The thread holds the lock of musl's list of threads, which tells others that it still uses its stack. */
long __sys_exit(void) {
    __sys_forget_thread_signals();
    __host_exit(AT(&__thread_list_lock));
}

void __sys_lock_word(int *word) {
    for (int spins = 0; spins < SPINS; spins++)
        if (__atomic_load_n(word, __ATOMIC_RELAXED) == UNLOCKED && __sync_bool_compare_and_swap(word, UNLOCKED, LOCKED)) return;
    while (__atomic_exchange_n(word, CONTENDED, __ATOMIC_SEQ_CST) != UNLOCKED) __builtin_wasm_memory_atomic_wait32(word, CONTENDED, -1);
}

void __sys_unlock_word(int *word) {
    if (__atomic_exchange_n(word, UNLOCKED, __ATOMIC_SEQ_CST) == CONTENDED) __builtin_wasm_memory_atomic_notify(word, 1);
}

void __sys_lock(void) {
    if (__sys_has_threads && lock_depth++ == 0) __sys_lock_word(&library_lock);
}

void __sys_unlock(void) {
    if (lock_depth > 0 && --lock_depth == 0) __sys_unlock_word(&library_lock);
}

int __sys_give_up_lock(void) {
    int depth = lock_depth;
    if (depth > 0) lock_depth = 0, __sys_unlock_word(&library_lock);
    return depth;
}

void __sys_retake_lock(int depth) {
    if (depth > 0) __sys_lock_word(&library_lock), lock_depth = depth;
}

bool __sys_sleep_until_interrupted(int64_t nanoseconds) {
    int never_woken = 0;
    return __builtin_wasm_memory_atomic_wait32(&never_woken, 0, nanoseconds) == WOKEN;
}

/* With one thread there is nobody to wake, and only a signal's handler can end a wait early. */
static long wait_alone(volatile int *word, int value, const struct timespec *limit) {
    if (*word != value) return -EAGAIN;
    if (!limit && !__sys_signal_hook)
        rmpi_libc_fail(1, "deadlock: the rank's only thread waits for a mutex, a condition or a semaphore");
    return __sys_nanosleep(limit, NULL) ?: -ETIMEDOUT;
}

static long wait_for_thread(volatile int *word, int value, const struct timespec *limit) {
    bool is_endless = !limit || limit->tv_sec >= NEVER / BILLION / 2;
    if (limit && (limit->tv_sec < 0 || (unsigned long)limit->tv_nsec >= BILLION)) return -EINVAL;
    int end = __builtin_wasm_memory_atomic_wait32((int *)word, value, is_endless ? -1 : limit->tv_sec * BILLION + limit->tv_nsec);
    return end == DIFFERS ? -EAGAIN : end == TIMED_OUT ? -ETIMEDOUT : 0;
}

long __sys_futex(volatile int *word, int operation, int value, const struct timespec *limit) {
    switch (operation & ~FUTEX_FLAGS) {
    case FUTEX_WAIT: return (__sys_has_threads ? wait_for_thread : wait_alone)(word, value, limit);
    /* A waiter that was to be moved to another word is woken instead, which every waiter must expect.
     * Their number takes the place of the time. */
    case FUTEX_REQUEUE: value += (int)(long)limit; /* fall through */
    case FUTEX_WAKE: return __sys_has_threads ? __builtin_wasm_memory_atomic_notify((int *)word, value) : 0;
    default: return -ENOSYS;
    }
}
