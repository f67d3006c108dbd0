/* What `stat` tells. The host shows no owners and no permissions, so each kind of file has fixed ones. */
#include "internal.h"

#include <unistd.h>

enum { WASI_SET_ACCESSED = 1, WASI_ACCESSED_NOW = 2, WASI_SET_MODIFIED = 4, WASI_MODIFIED_NOW = 8 };

static long describe(const struct wasi_filestat *facts, struct stat *into) {
    static const mode_t MODES[8] = {
        [WASI_BLOCK_DEVICE] = S_IFBLK | 0660, [WASI_CHARACTER_DEVICE] = S_IFCHR | 0666, [WASI_DIRECTORY] = S_IFDIR | 0755,
        [WASI_REGULAR_FILE] = S_IFREG | 0644, [WASI_SYMBOLIC_LINK] = S_IFLNK | 0777,
    };
    mode_t mode = MODES[facts->type % 8];
    *into = (struct stat){
        .st_dev = facts->device, .st_ino = facts->inode, .st_nlink = MAX(facts->links, facts->type != WASI_REGULAR_FILE),
        .st_mode = mode ? mode : S_IFIFO | 0600, .st_uid = __sys_getuid(), .st_gid = __sys_getgid(),
        .st_size = facts->size, .st_blksize = 4096, .st_blocks = (facts->size + 511) / 512,
        .st_atim = to_timespec(facts->accessed), .st_mtim = to_timespec(facts->modified), .st_ctim = to_timespec(facts->changed),
    };
    return 0;
}

long __sys_fstat(int fd, struct stat *into) {
    OPEN_FILE(file, fd);
    struct wasi_filestat facts = {.inode = file->kind, .type = WASI_CHARACTER_DEVICE};
    if (is_hosts(file)) TRY(__sys_error(__wasi_fd_filestat_get(file->host, AT(&facts))));
    return describe(&facts, into);
}

long __sys_newfstatat(int folder, const char *path, struct stat *into, int flags) {
    if ((flags & AT_EMPTY_PATH) && !*path) return __sys_fstat(folder, into);
    LOCATE(location, folder, path, !(flags & AT_SYMLINK_NOFOLLOW));
    /* No two of the folders above the grants may pass for one. */
    struct wasi_filestat facts = {.inode = 1, .type = location.place == BUILT_IN ? WASI_CHARACTER_DEVICE : WASI_DIRECTORY};
    for (const char *at = location.absolute; *at; at++) facts.inode = facts.inode * 257 + *at;
    if (location.place == ON_HOST)
        TRY(__sys_error(__wasi_path_filestat_get(location.folder, !(flags & AT_SYMLINK_NOFOLLOW), AT(location.inside),
                                                 strlen(location.inside), AT(&facts))));
    return describe(&facts, into);
}

/* Whether a file may be read or written is found out by opening it. */
long __sys_faccessat(int folder, const char *path, int access) {
    struct stat facts;
    TRY(__sys_newfstatat(folder, path, &facts, 0));
    if ((access & X_OK) && !S_ISDIR(facts.st_mode)) return -EACCES;
    if (!(access & (R_OK | W_OK)) || !(S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode))) return 0;
    int mode = S_ISDIR(facts.st_mode) || !(access & W_OK) ? O_RDONLY : access & R_OK ? O_RDWR : O_WRONLY;
    long fd = __sys_openat(folder, path, mode);
    return fd < 0 ? fd : __sys_remove_descriptor(fd);
}

/* Copying a file sets the copy's permissions to what they are already, and that much works. */
static long keep_mode(const struct stat *facts, mode_t mode) { return (facts->st_mode ^ mode) & 07777 ? -EPERM : 0; }

long __sys_fchmod(int fd, unsigned mode) {
    struct stat facts;
    TRY(__sys_fstat(fd, &facts));
    return keep_mode(&facts, mode);
}

long __sys_fchmodat(int folder, const char *path, unsigned mode) {
    struct stat facts;
    TRY(__sys_newfstatat(folder, path, &facts, 0));
    return keep_mode(&facts, mode);
}

/* It cannot fail. As on a file system without permissions, the mask has no effect. */
long __sys_umask(unsigned mask) {
    static unsigned current = 022;
    unsigned old = current;
    current = mask & 0777;
    return old;
}

long __sys_utimensat(int folder, const char *path, const struct timespec *times, int flags) {
    uint64_t nanoseconds[2] = {0};
    int which = 0;
    for (int at = 0; at < 2; at++) {
        if (!times || times[at].tv_nsec == UTIME_NOW) which |= at ? WASI_MODIFIED_NOW : WASI_ACCESSED_NOW;
        else if (times[at].tv_nsec != UTIME_OMIT) {
            if (times[at].tv_sec < 0 || (unsigned long)times[at].tv_nsec >= BILLION) return -EINVAL;
            nanoseconds[at] = (uint64_t)times[at].tv_sec * BILLION + times[at].tv_nsec;
            which |= at ? WASI_SET_MODIFIED : WASI_SET_ACCESSED;
        }
    }
    if (!path) {
        OPEN_FILE(file, folder);
        return is_hosts(file) ? __sys_error(__wasi_fd_filestat_set_times(file->host, nanoseconds[0], nanoseconds[1], which)) : -EPERM;
    }
    LOCATE(location, folder, path, !(flags & AT_SYMLINK_NOFOLLOW));
    return __sys_error(__wasi_path_filestat_set_times(location.folder, !(flags & AT_SYMLINK_NOFOLLOW), AT(location.inside),
                                                      strlen(location.inside), nanoseconds[0], nanoseconds[1], which));
}
