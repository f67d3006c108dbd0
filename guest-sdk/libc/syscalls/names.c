/* Opening, making, removing and listing the names in folders. */
#include "internal.h"

#include <dirent.h>

enum { WASI_CREATE = 1, WASI_ONLY_FOLDER = 2, WASI_EXCLUSIVE = 4, WASI_TRUNCATE = 8 };
enum { WASI_READ_RIGHTS = 1 << 1 | 1 << 14, WASI_WRITE_RIGHTS = 1 << 6 };

/* Makes a file of the host's descriptor, or closes that. */
static long adopt(int host, const char *absolute, int flags) {
    struct file *file = __libc_malloc(sizeof *file);
    if (!file) return __wasi_fd_close(host), -ENOMEM;
    *file = (struct file){REGULAR_FILE, 1, flags & (O_ACCMODE | O_APPEND | O_NONBLOCK), host};
    struct wasi_filestat facts;
    bool may_be_folder = (flags & O_ACCMODE) == O_RDONLY;
    if (may_be_folder && __wasi_fd_filestat_get(host, AT(&facts)) == 0 && facts.type == WASI_DIRECTORY) {
        size_t length = strlen(absolute);
        file->kind = FOLDER;
        if (!(file->text = __libc_calloc(1, length + 1))) return __sys_release(file), -ENOMEM;
        memcpy(file->text, absolute, length > 0 && absolute[length - 1] == '/' ? length - 1 : length);
    }
    return __sys_add_descriptor(file, flags & O_CLOEXEC);
}

long __sys_openat(int folder, const char *path, int flags) {
    bool is_exclusive = (flags & O_CREAT) && (flags & O_EXCL), follows = !(flags & O_NOFOLLOW) && !is_exclusive;
    if ((flags & O_TMPFILE) == O_TMPFILE) return -EOPNOTSUPP;
    LOCATE(location, folder, path, follows);
    if (location.place == BUILT_IN) return __sys_open_built_in(location.absolute, flags);

    flags &= ~O_PATH;
    int how = (flags & O_CREAT ? WASI_CREATE : 0) | (flags & O_DIRECTORY ? WASI_ONLY_FOLDER : 0) |
              (is_exclusive ? WASI_EXCLUSIVE : 0) | (flags & O_TRUNC ? WASI_TRUNCATE : 0);
    uint64_t rights = ((flags & O_ACCMODE) != O_WRONLY ? WASI_READ_RIGHTS : 0) |
                      ((flags & O_ACCMODE) != O_RDONLY ? WASI_WRITE_RIGHTS : 0);
    int host;
    TRY(__sys_error(__wasi_path_open(location.folder, follows, AT(location.inside), strlen(location.inside), how, rights, 0,
                                     flags & O_APPEND ? WASI_APPEND : 0, AT(&host))));
    return adopt(host, location.absolute, flags);
}

long __sys_truncate(const char *path, long size) {
    long fd = __sys_openat(AT_FDCWD, path, O_WRONLY);
    TRY(fd);
    long result = __sys_ftruncate(fd, size);
    __sys_remove_descriptor(fd);
    return result;
}

long __sys_mkdirat(int folder, const char *path) {
    LOCATE(location, folder, path, false);
    return location.place != ON_HOST ? -EEXIST : __sys_error(__wasi_path_create_directory(HOST_PATH(location)));
}

long __sys_unlinkat(int folder, const char *path, int flags) {
    LOCATE(location, folder, path, false);
    if (location.place == BUILT_IN) return -EACCES;
    if (flags & AT_REMOVEDIR) return __sys_error(__wasi_path_remove_directory(HOST_PATH(location)));
    return __sys_error(__wasi_path_unlink_file(HOST_PATH(location)));
}

long __sys_renameat(int folder, const char *path, int new_folder, const char *new_path) {
    LOCATE(from, folder, path, false);
    LOCATE(to, new_folder, new_path, false);
    return __sys_error(__wasi_path_rename(HOST_PATH(from), HOST_PATH(to)));
}

long __sys_linkat(int folder, const char *path, int new_folder, const char *new_path, int flags) {
    LOCATE(from, folder, path, flags & AT_SYMLINK_FOLLOW);
    LOCATE(to, new_folder, new_path, false);
    return __sys_error(__wasi_path_link(from.folder, false, AT(from.inside), strlen(from.inside), HOST_PATH(to)));
}

long __sys_symlinkat(const char *target, int folder, const char *path) {
    LOCATE(location, folder, path, false);
    return __sys_error(__wasi_path_symlink(AT(target), strlen(target), HOST_PATH(location)));
}

long __sys_readlinkat(int folder, const char *path, char *into, size_t capacity) {
    LOCATE(location, folder, path, false);
    if (location.place != ON_HOST) return -EINVAL;
    char target[PATH_MAX];
    uint32_t length;
    TRY(__sys_error(__wasi_path_readlink(HOST_PATH(location), AT(target), sizeof target, AT(&length))));
    memcpy(into, target, MIN(length, capacity));
    return MIN(length, capacity);
}

long __sys_getdents64(int fd, void *into, unsigned capacity) {
    static const unsigned char TYPES[8] = {
        [WASI_BLOCK_DEVICE] = DT_BLK, [WASI_CHARACTER_DEVICE] = DT_CHR, [WASI_DIRECTORY] = DT_DIR,
        [WASI_REGULAR_FILE] = DT_REG, [WASI_SYMBOLIC_LINK] = DT_LNK,
    };
    OPEN_FILE(file, fd);
    if (file->kind != FOLDER) return -ENOTDIR;
    char listing[2048];
    uint32_t listed, stored = 0;
    TRY(__sys_error(__wasi_fd_readdir(file->host, AT(listing), sizeof listing, file->position, AT(&listed))));

    /* The host cuts off the last entry if it does not fit. */
    struct { uint64_t next, inode; uint32_t length; uint8_t type; } header;
    for (uint32_t at = 0; at + sizeof header <= listed; at += sizeof header + header.length) {
        memcpy(&header, listing + at, sizeof header);
        uint32_t size = (offsetof(struct dirent, d_name) + header.length + 1 + 7) & ~7;
        if (at + sizeof header + header.length > listed || stored + size > capacity) return stored ? stored : -(long)EINVAL;
        struct dirent *entry = (struct dirent *)((char *)into + stored);
        entry->d_ino = header.inode, entry->d_off = file->position = header.next;
        entry->d_reclen = size, entry->d_type = TYPES[header.type % 8];
        memcpy(entry->d_name, listing + at + sizeof header, header.length);
        entry->d_name[header.length] = 0;
        stored += size;
    }
    return stored;
}
