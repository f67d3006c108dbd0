/* `flock`, and the record locks of `fcntl` and `lockf`. The host keeps them and never blocks, so a rank
 * that waits for one asks again and again, and lets other ranks run in between. */
#include "internal.h"

#include <sys/file.h>
#include <unistd.h>

enum { FIRST_PAUSE = 50000, LONGEST_PAUSE = 10000000 };

static long pause_before_retry(int64_t *nanoseconds) {
    long result = __sys_wait(__sys_now() + *nanoseconds, NULL);
    *nanoseconds = MIN(2 * *nanoseconds, LONGEST_PAUSE);
    return result == -EINTR && !__sys_restarts_calls ? -EINTR : 0;
}

/* A lock orders the accesses to a shared mapping as a message does. */
static void synchronize_mappings(bool reads_back) {
    if (__sys_mapping_hook) __sys_mapping_hook(reads_back);
}

long __sys_flock(int fd, int operation) {
    OPEN_FILE(file, fd);
    int asked = operation & ~LOCK_NB, kind = asked == LOCK_SH ? F_RDLCK : asked == LOCK_EX ? F_WRLCK : F_UNLCK;
    if (kind == F_UNLCK && asked != LOCK_UN) return -EINVAL;
    if (file->kind != REGULAR_FILE) return -ENOLCK;
    synchronize_mappings(false);
    for (int64_t pause = FIRST_PAUSE;;) {
        long result = __sys_error(__system_lock_file(file->host, kind));
        if (result != -EAGAIN || (operation & LOCK_NB)) return synchronize_mappings(true), result;
        TRY(pause_before_retry(&pause));
    }
}

/* The offset from which a lock's start counts. */
static long origin(struct file *file, int whence) {
    struct wasi_filestat facts;
    long position;
    switch (whence) {
    case SEEK_SET: return 0;
    case SEEK_CUR: return __sys_error(__wasi_fd_seek(file->host, 0, SEEK_CUR, AT(&position))) ?: position;
    case SEEK_END: return __sys_error(__wasi_fd_filestat_get(file->host, AT(&facts))) ?: (long)facts.size;
    default: return -EINVAL;
    }
}

long __sys_lock_range(struct file *file, int command, struct flock *lock) {
    if (file->kind != REGULAR_FILE) return -ENOLCK;
    long start = origin(file, lock->l_whence), length = lock->l_len;
    TRY(start);
    start += lock->l_start;
    if (length < 0) start += length, length = -length;
    if (start < 0 || (unsigned)lock->l_type > F_UNLCK) return -EINVAL;

    if (command == F_GETLK) {
        struct lock_conflict conflict;
        TRY(__sys_error(__system_test_range(file->host, lock->l_type, start, length, AT(&conflict))));
        if (conflict.kind == F_UNLCK) lock->l_type = F_UNLCK;
        else *lock = (struct flock){conflict.kind, SEEK_SET, conflict.start, conflict.length, .l_pid = -1};
        return 0;
    }
    if (lock->l_type != F_UNLCK && (file->flags & O_ACCMODE) == (lock->l_type == F_RDLCK ? O_WRONLY : O_RDONLY)) return -EBADF;
    __sys_has_locked_ranges = true;
    synchronize_mappings(false);
    for (int64_t pause = FIRST_PAUSE;;) {
        long result = __sys_error(__system_lock_range(file->host, lock->l_type, start, length));
        if (result != -EAGAIN || command == F_SETLK) return synchronize_mappings(true), result;
        TRY(pause_before_retry(&pause));
    }
}
