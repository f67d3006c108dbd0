/* Sleeping and polling. Standard input is the only file that is ever not ready. */
#include "internal.h"

#include <poll.h>
#include <signal.h>
#include <sys/select.h>

/* The host's sleep cannot be interrupted, so one that a signal may end is cut into pieces of this length. */
enum { SIGNAL_LATENCY = 20000000 };
enum { WASI_CLOCK_EVENT, WASI_READ_EVENT };

/* It is linked if the program can cancel a thread. */
__attribute__((weak)) int __sys_is_cancelled(void);

/* Whether `input` has become ready within the time. */
static bool poll_host(int64_t nanoseconds, const struct file *input) {
    struct subscription { uint64_t label, type, subject, timeout, precision, flags; } awaited[] = {
        {.type = WASI_CLOCK_EVENT, .subject = WASI_MONOTONIC, .timeout = nanoseconds},
        {.label = 1, .type = WASI_READ_EVENT, .subject = input ? input->host : 0},
    };
    struct { uint64_t label, rest[3]; } events[2] = {0};
    uint32_t count;
    return __wasi_poll_oneoff(AT(awaited), AT(events), input ? 2 : 1, AT(&count)) || events[0].label || events[1].label;
}

static long wait_unlocked(int64_t deadline, const struct file *input) {
    for (int64_t now = __sys_now();; now = __sys_now()) {
        if (__sys_deliver_signals() || (__sys_is_cancelled && __sys_is_cancelled())) return -EINTR;
        if (__sys_has_threads && !input) {
            if (!__sys_sleep_until_interrupted(MAX(deadline - now, 0))) return 0;
            continue;
        }
        bool may_be_ended = __sys_signal_hook || (__sys_has_threads && __sys_is_cancelled);
        int64_t until = may_be_ended ? MIN(MIN(deadline, __sys_timer_due), now + SIGNAL_LATENCY) : deadline;
        if (poll_host(MAX(until - now, 0), input)) return 1;
        if (until == deadline) return 0;
    }
}

long __sys_wait(int64_t deadline, const struct file *input) {
    int depth = __sys_give_up_lock();
    long result = wait_unlocked(deadline, input);
    __sys_retake_lock(depth);
    return result;
}

long __sys_nanosleep(const struct timespec *length, struct timespec *rest) {
    int64_t deadline = __sys_deadline(length);
    TRY(deadline);
    long result = __sys_wait(deadline, NULL);
    if (result == -EINTR && rest) *rest = to_timespec(MAX(deadline - __sys_now(), 0));
    return result;
}

long __sys_clock_nanosleep(int clock, int flags, const struct timespec *time, struct timespec *rest) {
    struct timespec now;
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock < 0) return -ENOTSUP;
    TRY(__sys_clock_gettime(clock, &now));
    if (!(flags & TIMER_ABSTIME)) return __sys_nanosleep(time, rest);
    if ((unsigned long)time->tv_nsec >= BILLION) return -EINVAL;
    struct timespec length = {time->tv_sec - now.tv_sec, time->tv_nsec - now.tv_nsec};
    if (length.tv_nsec < 0) length.tv_sec--, length.tv_nsec += BILLION;
    return length.tv_sec < 0 ? 0 : __sys_nanosleep(&length, NULL);
}

static bool is_input(const struct file *file) { return file && file->kind == STREAM && file->host == 0; }

long __sys_ppoll(struct pollfd *files, size_t count, const struct timespec *limit, const unsigned long *mask) {
    int64_t deadline = __sys_deadline(limit);
    TRY(deadline);
    const struct file *input = NULL;
    long ready = 0;
    for (struct pollfd *it = files; it < files + count; it++) {
        const struct file *file = __sys_file(it->fd);
        int possible = is_input(file) ? 0 : file && file->kind == STREAM ? POLLOUT : POLLIN | POLLOUT;
        it->revents = it->fd < 0 ? 0 : file ? it->events & possible : POLLNVAL;
        ready += it->revents != 0;
        if (is_input(file) && (it->events & POLLIN)) input = file;
    }
    unsigned long old_mask;
    if (mask) __sys_swap_signal_mask(*mask, &old_mask);
    long has_input = __sys_wait(ready ? 0 : deadline, input);
    if (mask) __sys_swap_signal_mask(old_mask, &old_mask);
    if (has_input <= 0) return ready ? ready : has_input;
    for (struct pollfd *it = files; it < files + count; it++)
        if (is_input(__sys_file(it->fd)) && (it->events & POLLIN)) it->revents = POLLIN, ready++;
    return ready;
}

long __sys_pselect6(int count, unsigned long *readers, unsigned long *writers, unsigned long *exceptional,
                    const struct timespec *limit, const unsigned long *const *mask) {
    fd_set *sets[] = {(fd_set *)readers, (fd_set *)writers, (fd_set *)exceptional};
    static const short EVENTS[] = {POLLIN, POLLOUT, POLLPRI};
    if (count < 0) return -EINVAL;
    count = MIN(count, FD_SETSIZE);
    struct pollfd files[count + 1];
    for (int fd = 0; fd < count; fd++) {
        short events = 0;
        for (int set = 0; set < 3; set++) events |= sets[set] && FD_ISSET(fd, sets[set]) ? EVENTS[set] : 0;
        if (events && !__sys_file(fd)) return -EBADF;
        files[fd] = (struct pollfd){events ? fd : -1, events};
    }
    TRY(__sys_ppoll(files, count, limit, mask ? *mask : NULL));
    long ready = 0;
    for (int fd = 0; fd < count; fd++)
        for (int set = 0; set < 3; set++)
            if (files[fd].revents & EVENTS[set]) ready++;
            else if (sets[set]) FD_CLR(fd, sets[set]);
    return ready;
}

long __sys_sched_yield(void) { return __sys_error(__wasi_sched_yield()); }
