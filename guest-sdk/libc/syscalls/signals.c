/* Signals and the interval timer. A signal comes from the rank itself, from its timer, or from the user
 * through the host. Its handler runs at the rank's next call into the host. */
#include "internal.h"

#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

#define BIT(signal) (1UL << ((signal) - 1))
#define UNCATCHABLE (BIT(SIGKILL) | BIT(SIGSTOP))
/* Nothing could continue a stopped rank, so the signals that stop one are among these. */
#define IGNORED_BY_DEFAULT \
    (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))
/* Where the loader has each MPI call store its site. A handler's own calls must not replace it. */
#define CALL_SITE (*(volatile uint32_t *)8)

/* As the kernel takes it. */
static struct action {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
} actions[_NSIG];

/* `pending` has those that any thread may take. */
static unsigned long pending, thread_pending[MOST_THREADS], not_default;
static __thread unsigned long blocked;
/* What the rank's one thread blocks, or any of several has ever blocked. */
static unsigned long ever_blocked;
static int64_t timer_interval;

static bool is_signal(int signal) { return signal > 0 && signal < _NSIG; }

static _Noreturn void end_by(int signal) {
    static const char NAMES[][8] = {
        "", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    };
    char message[100] = "it got a signal for which it has no handler";
    if (signal <= SIGTERM) strcat(strcat(strcpy(message, "it got SIG"), NAMES[signal]), ", for which it has no handler");
    if (__sys_mapping_hook) __sys_mapping_hook(false);
    rmpi_libc_fail(128 + signal, message);
}

static int deliver(void);

static unsigned long all_pending(void) { return pending | thread_pending[__sys_thread_number]; }

/* Takes the first of a set that is not empty. */
static int take_pending(unsigned long set) {
    int signal = __builtin_ctzl(set) + 1;
    unsigned long *own = &thread_pending[__sys_thread_number];
    *(*own & BIT(signal) ? own : &pending) &= ~BIT(signal);
    return signal;
}

void __sys_forget_thread_signals(void) { thread_pending[__sys_thread_number] = 0; }

/* Tells the host what has changed. A program that handles nothing pays for nothing. */
static void update_host(void) {
    bool has_timer = __sys_timer_due != NEVER;
    int (*before)(void) = __sys_signal_hook;
    ever_blocked = blocked | (__sys_has_threads ? ever_blocked : 0);
    /* A thread may have a signal of its own to take. */
    bool is_kept = before && __sys_has_threads;
    __sys_signal_hook = not_default || ever_blocked || all_pending() || has_timer || is_kept ? deliver : NULL;
    if (!before && !__sys_signal_hook) return;
    __sys_hooks_changed();
    rmpi_libc_watch_signals(not_default | ever_blocked, has_timer ? MAX(__sys_timer_due - __sys_now(), 0) / 1e9 : -1);
}

static void collect(void) {
    pending |= rmpi_libc_take_signals();
    int64_t now = __sys_timer_due == NEVER ? 0 : __sys_now();
    if (now < __sys_timer_due) return;
    pending |= BIT(SIGALRM);
    __sys_timer_due = timer_interval ? now + timer_interval - (now - __sys_timer_due) % timer_interval : NEVER;
    update_host();
}

/* Whether a handler has run. */
static bool act_on(int signal) {
    struct action action = actions[signal];
    if (action.handler == SIG_IGN || (action.handler == SIG_DFL && (BIT(signal) & IGNORED_BY_DEFAULT))) return false;
    if (action.handler == SIG_DFL) end_by(signal);
    if (action.flags & SA_RESETHAND) actions[signal].handler = SIG_DFL, not_default &= ~BIT(signal);

    unsigned long mask = blocked;
    uint32_t site = CALL_SITE;
    blocked |= action.mask | (action.flags & SA_NODEFER ? 0 : BIT(signal));
    int depth = __sys_give_up_lock();
    if (action.flags & SA_SIGINFO)
        ((void (*)(int, siginfo_t *, void *))(void *)action.handler)(signal, &(siginfo_t){.si_signo = signal}, &(ucontext_t){0});
    else action.handler(signal);
    __sys_retake_lock(depth);
    blocked = mask, CALL_SITE = site;
    __sys_restarts_calls = action.flags & SA_RESTART;
    if (action.flags & SA_RESETHAND) update_host();
    return true;
}

static int deliver(void) {
    bool has_run = false;
    __sys_lock();
    /* Once only, or a handler that takes longer than the timer's interval would never let the program go on. */
    collect();
    for (unsigned long due = all_pending(); due & all_pending() & ~blocked;) {
        int signal = take_pending(due & all_pending() & ~blocked);
        due &= ~BIT(signal);
        has_run |= act_on(signal);
    }
    __sys_unlock();
    return has_run;
}

long __sys_rt_sigaction(int signal, const void *action, void *old) {
    if (!is_signal(signal) || (action && (BIT(signal) & UNCATCHABLE))) return -EINVAL;
    if (old) *(struct action *)old = actions[signal];
    if (!action) return 0;
    actions[signal] = *(const struct action *)action;
    not_default = actions[signal].handler == SIG_DFL ? not_default & ~BIT(signal) : not_default | BIT(signal);
    if (actions[signal].handler == SIG_IGN) pending &= ~BIT(signal);
    update_host();
    return 0;
}

void __sys_swap_signal_mask(unsigned long mask, unsigned long *old) {
    *old = blocked, blocked = mask & ~UNCATCHABLE;
    if (blocked != *old) update_host();
}

long __sys_rt_sigprocmask(int how, const unsigned long *set, unsigned long *old) {
    if (!set) return old ? *old = blocked, 0 : 0;
    if ((unsigned)how > SIG_SETMASK) return -EINVAL;
    unsigned long before, mask = how == SIG_BLOCK ? blocked | *set : how == SIG_UNBLOCK ? blocked & ~*set : *set;
    /* `longjmp` comes here without the lock. */
    __sys_lock();
    /* A signal that has come while it was blocked is still with the host. */
    if (__sys_signal_hook) collect();
    __sys_swap_signal_mask(mask, old ? old : &before);
    __sys_unlock();
    return 0;
}

long __sys_rt_sigpending(unsigned long *into) {
    if (__sys_signal_hook) collect();
    *into = all_pending() & blocked;
    return 0;
}

long __sys_rt_sigsuspend(const unsigned long *mask) { return __sys_ppoll(NULL, 0, NULL, mask); }

long __sys_rt_sigtimedwait(const unsigned long *set, void *info, const struct timespec *limit) {
    enum { PAUSE = 1000000 };
    int64_t deadline = __sys_deadline(limit);
    TRY(deadline);
    for (collect(); !(all_pending() & *set); collect()) {
        if (__sys_now() >= deadline) return -EAGAIN;
        TRY(__sys_wait(MIN(deadline, __sys_now() + PAUSE), NULL));
    }
    int signal = take_pending(all_pending() & *set);
    if (info) *(siginfo_t *)info = (siginfo_t){.si_signo = signal};
    return signal;
}

/* A rank can signal only itself. */
long __sys_kill(int process, int signal) {
    if (signal != 0 && !is_signal(signal)) return -EINVAL;
    if (process != __sys_getpid() && process != 0) return -EPERM;
    if (signal == SIGSTOP) return -ENOTSUP;
    if (signal == 0) return 0;
    pending |= BIT(signal), update_host();
    /* Only another thread can take it. */
    for (int thread = 0; __sys_has_threads && (blocked & BIT(signal)) && thread < MOST_THREADS; thread++) __host_interrupt(thread);
    return 0;
}

long __sys_tkill(int id, int signal) {
    int thread = __sys_number_of_thread(id);
    TRY(thread);
    if (signal == 0 || !is_signal(signal) || signal == SIGSTOP) return __sys_kill(0, signal);
    thread_pending[thread] |= BIT(signal);
    __sys_signal_hook = deliver, update_host();
    if (thread != __sys_thread_number) __host_interrupt(thread);
    return 0;
}

/* For `abort` and `assert`. A handler may leave by `longjmp` or `exit`. */
_Noreturn void __sys_abort(const char *message) {
    if (actions[SIGABRT].handler != SIG_DFL && !(blocked & BIT(SIGABRT))) act_on(SIGABRT);
    if (__sys_mapping_hook) __sys_mapping_hook(false);
    rmpi_libc_fail(128 + SIGABRT, message);
}

static int64_t nanoseconds_of(struct timeval time) { return MIN(time.tv_sec, INT32_MAX) * BILLION + time.tv_usec * 1000; }

static struct timeval to_timeval(int64_t nanoseconds) { return (struct timeval){nanoseconds / BILLION, nanoseconds % BILLION / 1000}; }

/* There are no timers of processor time. */
long __sys_getitimer(int which, struct itimerval *into) {
    if (which != ITIMER_REAL) return -EINVAL;
    int64_t left = __sys_timer_due == NEVER ? 0 : MAX(__sys_timer_due - __sys_now(), 1000);
    *into = (struct itimerval){to_timeval(timer_interval), to_timeval(left)};
    return 0;
}

long __sys_setitimer(int which, const struct itimerval *timer, struct itimerval *old) {
    struct timeval first = timer->it_value, every = timer->it_interval;
    if (first.tv_sec < 0 || every.tv_sec < 0 || (unsigned long)first.tv_usec >= 1000000 || (unsigned long)every.tv_usec >= 1000000)
        return -EINVAL;
    TRY(__sys_getitimer(which, old ? old : &(struct itimerval){0}));
    __sys_timer_due = nanoseconds_of(first) ? __sys_now() + nanoseconds_of(first) : NEVER;
    timer_interval = nanoseconds_of(every);
    update_host();
    return 0;
}
