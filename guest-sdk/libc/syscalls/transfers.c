/* Reading, writing and positioning. */
#include "internal.h"

#include <sys/uio.h>
#include <unistd.h>

/* Linux moves no more in one call. */
#define MOST_BYTES 0x7ffff000UL

static long on_host(struct file *file, enum direction direction, const struct iovec *buffers, int count, long offset) {
    struct { address start; uint32_t length; } narrow[count + 1];
    size_t room = MOST_BYTES;
    for (int at = 0; at < count; at++) {
        narrow[at].length = MIN(buffers[at].iov_len, room);
        narrow[at].start = narrow[at].length ? AT(buffers[at].iov_base) : 0;
        room -= narrow[at].length;
    }
    uint32_t moved;
    int fd = file->host, error;
    if (offset == AT_POSITION && direction == READING) error = __wasi_fd_read(fd, AT(narrow), count, AT(&moved));
    else if (offset == AT_POSITION) error = __wasi_fd_write(fd, AT(narrow), count, AT(&moved));
    else if (direction == READING) error = __wasi_fd_pread(fd, AT(narrow), count, offset, AT(&moved));
    else error = __wasi_fd_pwrite(fd, AT(narrow), count, offset, AT(&moved));
    return error ? __sys_error(error) : moved;
}

static long built_in(struct file *file, enum direction direction, struct iovec buffer, uint64_t position) {
    size_t length = MIN(buffer.iov_len, MOST_BYTES);
    if (direction == WRITING) return file->kind == FULL_DEVICE ? -ENOSPC : length;
    if (file->kind == NULL_DEVICE) return 0;
    if (file->kind == RANDOM_DEVICE) return __sys_getrandom(buffer.iov_base, length);
    if (file->kind != BUILT_IN_TEXT) return memset(buffer.iov_base, 0, length), length;
    const char *rest = file->text + MIN(position, strlen(file->text));
    length = MIN(length, strlen(rest));
    return memcpy(buffer.iov_base, rest, length), length;
}

/* The host's read would block with no regard for signals, or for other threads that need the lock. */
static long await_input(const struct file *file) {
    if (file->flags & O_NONBLOCK) return __sys_wait(0, file) > 0 ? 0 : -EAGAIN;
    while ((__sys_signal_hook || __sys_has_threads) && __sys_wait(NEVER, file) == -EINTR)
        if (!__sys_restarts_calls) return -EINTR;
    return 0;
}

long __sys_transfer(struct file *file, enum direction direction, const struct iovec *buffers, int count, long offset) {
    if ((file->flags & O_ACCMODE) == (direction == READING ? O_WRONLY : O_RDONLY)) return -EBADF;
    if (file->kind == FOLDER) return -EISDIR;
    if (file->kind == STREAM && offset != AT_POSITION) return -ESPIPE;
    if ((unsigned)count > IOV_MAX) return -EINVAL;
    for (int at = 0; at < count; at++) TRY(__sys_check_memory(buffers[at].iov_base, buffers[at].iov_len));
    if (file->kind == STREAM && direction == READING) TRY(await_input(file));
    if (is_hosts(file)) return on_host(file, direction, buffers, count, offset);

    uint64_t start = offset == AT_POSITION ? file->position : offset;
    long total = 0;
    for (int at = 0; at < count; at++) {
        long moved = built_in(file, direction, buffers[at], start + total);
        TRY(moved);
        total += moved;
    }
    if (offset == AT_POSITION) file->position += total;
    return total;
}

/* As on Linux, a shared mapping and a descriptor of one file show the same bytes. */
static long transfer(int fd, enum direction direction, const struct iovec *buffers, int count, long offset) {
    OPEN_FILE(file, fd);
    bool may_be_mapped = __sys_mapping_hook && file->kind == REGULAR_FILE;
    if (may_be_mapped) __sys_mapping_hook(false);
    long moved = __sys_transfer(file, direction, buffers, count, offset);
    if (may_be_mapped && direction == WRITING) __sys_mapping_hook(true);
    return moved;
}

#define ONE(start, length) &(struct iovec){(void *)(start), length}, 1

long __sys_readv(int fd, const struct iovec *buffers, int count) { return transfer(fd, READING, buffers, count, AT_POSITION); }
long __sys_writev(int fd, const struct iovec *buffers, int count) { return transfer(fd, WRITING, buffers, count, AT_POSITION); }

long __sys_preadv(int fd, const struct iovec *buffers, int count, long offset) {
    return offset < 0 ? -EINVAL : transfer(fd, READING, buffers, count, offset);
}

long __sys_pwritev(int fd, const struct iovec *buffers, int count, long offset) {
    return offset < 0 ? -EINVAL : transfer(fd, WRITING, buffers, count, offset);
}

long __sys_read(int fd, void *into, size_t length) { return __sys_readv(fd, ONE(into, length)); }
long __sys_write(int fd, const void *from, size_t length) { return __sys_writev(fd, ONE(from, length)); }
long __sys_pread64(int fd, void *into, size_t length, long offset) { return __sys_preadv(fd, ONE(into, length), offset); }
long __sys_pwrite64(int fd, const void *from, size_t length, long offset) { return __sys_pwritev(fd, ONE(from, length), offset); }

/* A call may copy less than it was asked to. A null offset stands for the descriptor's position. */
long __sys_copy_file_range(int from, long *from_offset, int to, long *to_offset, size_t length) {
    char piece[65536];
    if ((from_offset && *from_offset < 0) || (to_offset && *to_offset < 0)) return -EINVAL;
    long count = transfer(from, READING, ONE(piece, MIN(length, sizeof piece)), from_offset ? *from_offset : AT_POSITION);
    TRY(count);
    for (long done = 0, written; done < count; done += written)
        TRY(written = transfer(to, WRITING, ONE(piece + done, count - done), to_offset ? *to_offset + done : AT_POSITION));
    if (from_offset) *from_offset += count;
    if (to_offset) *to_offset += count;
    return count;
}

long __sys_sendfile(int to, int from, long *offset, size_t length) { return __sys_copy_file_range(from, offset, to, NULL, length); }

long __sys_lseek(int fd, long offset, int whence) {
    OPEN_FILE(file, fd);
    if (file->kind == STREAM) return -ESPIPE;
    if ((unsigned)whence > SEEK_END) return -EINVAL;
    if (file->kind == REGULAR_FILE) {
        long position;
        TRY(__sys_error(__wasi_fd_seek(file->host, offset, whence, AT(&position))));
        return position;
    }
    if (file->kind != FOLDER && file->kind != BUILT_IN_TEXT) return 0;
    offset += whence == SEEK_SET ? 0 : whence == SEEK_CUR || file->kind == FOLDER ? file->position : strlen(file->text);
    return offset < 0 ? -EINVAL : (file->position = offset);
}

long __sys_ftruncate(int fd, long size) {
    OPEN_FILE(file, fd);
    if (size < 0 || file->kind != REGULAR_FILE || (file->flags & O_ACCMODE) == O_RDONLY) return -EINVAL;
    return __sys_error(__wasi_fd_filestat_set_size(file->host, size));
}

/* A zero is written at the new end, since setting the size could cut off what another rank has just added. */
long __sys_fallocate(int fd, int mode, long offset, long length) {
    struct stat facts;
    if (mode) return -EOPNOTSUPP;
    if (offset < 0 || length <= 0 || length > LONG_MAX - offset) return -EINVAL;
    TRY(__sys_fstat(fd, &facts));
    if (!S_ISREG(facts.st_mode)) return -ENODEV;
    if (facts.st_size < offset + length) TRY(__sys_pwrite64(fd, "", 1, offset + length - 1));
    return 0;
}

/* Advice need not be followed. */
long __sys_fadvise64(int fd, long offset, long length, int advice) {
    OPEN_FILE(file, fd);
    return file->kind == STREAM ? -ESPIPE : 0;
}

long __sys_fsync(int fd) {
    OPEN_FILE(file, fd);
    if (file->kind != REGULAR_FILE && file->kind != FOLDER) return -EINVAL;
    if (__sys_mapping_hook) __sys_mapping_hook(false);
    return __sys_error(__wasi_fd_sync(file->host));
}

long __sys_fdatasync(int fd) { return __sys_fsync(fd); }
