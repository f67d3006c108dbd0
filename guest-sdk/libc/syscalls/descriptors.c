/* The table of descriptors. The host's own numbers stay hidden behind it, which is what allows `dup`. */
#include "internal.h"

#include <sys/ioctl.h>

/* The extra reference keeps the host's streams open, for the library's own messages. */
static struct file streams[] = {{STREAM, 2, O_RDONLY, 0}, {STREAM, 2, O_WRONLY, 1}, {STREAM, 2, O_WRONLY, 2}};

/* The others start as zeros, and so take no room in the module. */
static struct descriptor {
    struct file *file;
    bool closes_on_exec;
} standard[] = {{&streams[0]}, {&streams[1]}, {&streams[2]}}, others[MOST_DESCRIPTORS - 3];

bool __sys_has_locked_ranges;

static struct descriptor *entry(int fd) { return fd < 3 ? &standard[fd] : &others[fd - 3]; }

struct file *__sys_file(int fd) { return (unsigned)fd < MOST_DESCRIPTORS ? entry(fd)->file : NULL; }

void __sys_release(struct file *file) {
    if (--file->references > 0) return;
    if (is_hosts(file)) __wasi_fd_close(file->host);
    __libc_free(file->text);
    __libc_free(file);
}

static long add_from(int lowest, struct file *file, bool closes_on_exec) {
    for (int fd = lowest; fd < MOST_DESCRIPTORS; fd++) {
        if (entry(fd)->file) continue;
        *entry(fd) = (struct descriptor){file, closes_on_exec};
        return fd;
    }
    __sys_release(file);
    return -EMFILE;
}

long __sys_add_descriptor(struct file *file, bool closes_on_exec) { return add_from(0, file, closes_on_exec); }

long __sys_remove_descriptor(int fd) {
    OPEN_FILE(file, fd);
    entry(fd)->file = NULL;
    __sys_release(file);
    return 0;
}

long __sys_close(int fd) {
    OPEN_FILE(file, fd);
    if (__sys_has_locked_ranges && file->kind == REGULAR_FILE) {
        if (__sys_mapping_hook) __sys_mapping_hook(false);
        __system_lock_range(file->host, F_UNLCK, 0, 0);
    }
    return __sys_remove_descriptor(fd);
}

long __sys_dup(int fd) { return __sys_fcntl(fd, F_DUPFD, 0); }

long __sys_dup3(int fd, int copy, int flags) {
    OPEN_FILE(file, fd);
    if (fd == copy) return -EINVAL;
    if ((unsigned)copy >= MOST_DESCRIPTORS) return -EBADF;
    file->references++;
    __sys_close(copy);
    return add_from(copy, file, flags & O_CLOEXEC);
}

static long set_status_flags(struct file *file, int flags) {
    if (file->kind == REGULAR_FILE && (flags ^ file->flags) & O_APPEND)
        TRY(__sys_error(__wasi_fd_fdstat_set_flags(file->host, flags & O_APPEND ? WASI_APPEND : 0)));
    int changeable = O_APPEND | O_NONBLOCK;
    file->flags = (file->flags & ~changeable) | (flags & changeable);
    return 0;
}

long __sys_fcntl(int fd, int command, long argument) {
    OPEN_FILE(file, fd);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((unsigned)argument >= MOST_DESCRIPTORS) return -EINVAL;
        file->references++;
        return add_from(argument, file, command == F_DUPFD_CLOEXEC);
    case F_GETFD: return entry(fd)->closes_on_exec;
    case F_SETFD: return entry(fd)->closes_on_exec = argument & FD_CLOEXEC, 0;
    case F_GETFL: return file->flags;
    case F_SETFL: return set_status_flags(file, argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW: return __sys_lock_range(file, command, (struct flock *)argument);
    default: return -EINVAL;
    }
}

/* The one request is how `isatty` and stdio ask whether a stream is a terminal. */
long __sys_ioctl(int fd, unsigned request, void *argument) {
    OPEN_FILE(file, fd);
    struct { uint8_t type; uint64_t rights[2]; } state;
    if (request != TIOCGWINSZ || file->kind != STREAM) return -ENOTTY;
    TRY(__sys_error(__wasi_fd_fdstat_get(file->host, AT(&state))));
    if (state.type != WASI_CHARACTER_DEVICE) return -ENOTTY;
    *(struct winsize *)argument = (struct winsize){.ws_row = 24, .ws_col = 80};
    return 0;
}
