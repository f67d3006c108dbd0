/* `mmap`. A rank has no page tables, so a mapping is a block of the heap, into which a file is read.
 *
 * A shared mapping that may be written has a second copy, of the file as it was last seen. Only the bytes
 * that differ from that copy are written back, so ranks may fill different parts of one file. That happens
 * wherever a program could notice: at `msync`, `munmap` and exit, and around MPI calls, locks, reads and writes. */
#include "internal.h"

#include <sys/mman.h>
#include <sys/uio.h>

enum { PAGE = 4096 };
/* A file's time of change may be this coarse, so a later change need not show in it. */
enum { COARSEST_TIME = 20000000 };

static struct mapping {
    struct mapping *next;
    /* What the heap gave, and the first whole page in it. */
    char *block, *start;
    /* Of the whole mapping, and of the pages that have not been unmapped. */
    size_t length, mapped;
    bool is_anonymous;
    /* The rest is for a shared mapping of a file. */
    struct file *file;
    long offset;
    char *last_seen;
    /* When and at what size it was last read; the time is 0 if that cannot be relied on. */
    uint64_t modified, size;
    /* One for each page. */
    bool is_unmapped[];
} *mappings;

static size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) & -PAGE; }

static long read_in(struct file *file, char *into, size_t length, long offset) {
    size_t done = 0;
    for (long moved = 1; done < length && moved > 0; done += moved)
        TRY(moved = __sys_transfer(file, READING, &(struct iovec){into + done, length - done}, 1, offset + done));
    memset(into + done, 0, length - done);
    return 0;
}

static bool are_equal(const char *first, const char *second, size_t length) {
    const uint64_t *left = (const uint64_t *)first, *right = (const uint64_t *)second;
    uint64_t differences = 0;
    for (size_t at = 0; at < length / 8; at++) differences |= left[at] ^ right[at];
    return differences == 0;
}

static long write_back(struct mapping *mapping) {
    if (!mapping->last_seen || are_equal(mapping->start, mapping->last_seen, mapping->length)) return 0;
    TRY(__sys_error(__system_write_changes(mapping->file->host, mapping->offset, AT(mapping->start),
                                           AT(mapping->last_seen), mapping->length)));
    memcpy(mapping->last_seen, mapping->start, mapping->length);
    return 0;
}

/* Reads the file again if it may have changed. Its own stores must have been written back. */
static long refresh(struct mapping *mapping) {
    struct wasi_filestat facts;
    uint64_t now;
    TRY(__sys_error(__wasi_fd_filestat_get(mapping->file->host, AT(&facts))));
    if (mapping->modified && facts.modified == mapping->modified && facts.size == mapping->size) return 0;
    TRY(__sys_error(__wasi_clock_time_get(WASI_REALTIME, 0, AT(&now))));
    mapping->modified = now > facts.modified + COARSEST_TIME ? facts.modified : 0, mapping->size = facts.size;
    TRY(read_in(mapping->file, mapping->start, mapping->length, mapping->offset));
    if (mapping->last_seen) memcpy(mapping->last_seen, mapping->start, mapping->length);
    return 0;
}

/* No caller could return this error, and Linux ends a program with SIGBUS for it. */
static void must_succeed(long result) {
    if (result == 0) return;
    char message[200] = "a shared mapping and its file cannot be kept alike: ";
    __sys_mapping_hook = NULL;
    rmpi_libc_fail(135, strcat(message, strerror(-result)));
}

static void synchronize_all(bool reads_back) {
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->next)
        if (mapping->file) must_succeed(write_back(mapping));
    for (struct mapping *mapping = mappings; mapping && reads_back; mapping = mapping->next)
        if (mapping->file) must_succeed(refresh(mapping));
}

static void update_hook(void) {
    __sys_mapping_hook = NULL;
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->next)
        if (mapping->file) __sys_mapping_hook = synchronize_all;
    __sys_hooks_changed();
}

static void discard(struct mapping *mapping) {
    if (mapping->file) __sys_release(mapping->file);
    __libc_free(mapping->block), __libc_free(mapping->last_seen), __libc_free(mapping);
}

static long fill(struct mapping *mapping, struct file *file, bool is_shared, bool is_writable) {
    if (!is_shared) return read_in(file, mapping->start, mapping->length, mapping->offset);
    mapping->file = file, file->references++;
    if (is_writable && !(mapping->last_seen = __libc_malloc(mapping->length))) return -ENOMEM;
    return refresh(mapping);
}

long __sys_mmap(void *address, size_t length, int protection, int flags, int fd, long offset) {
    bool is_shared = flags & MAP_SHARED, is_writable = protection & PROT_WRITE;
    struct file *file = flags & MAP_ANONYMOUS ? NULL : __sys_file(fd);
    if (length == 0 || offset < 0 || !(flags & (MAP_SHARED | MAP_PRIVATE))) return -EINVAL;
    if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) return -ENOTSUP;
    if (!file && !(flags & MAP_ANONYMOUS)) return -EBADF;
    if (file && file->kind == ZERO_DEVICE) file = NULL;
    if (file && file->kind != REGULAR_FILE) return -ENODEV;
    int mode = file ? file->flags & O_ACCMODE : O_RDWR;
    if (mode == O_WRONLY || (is_shared && is_writable && file && (mode != O_RDWR || (file->flags & O_APPEND)))) return -EACCES;
    if (__sys_mapping_hook) __sys_mapping_hook(false);

    length = whole_pages(length);
    /* `calloc` leaves new memory untouched, as a mapping does. */
    char *block = __libc_calloc(1, length + PAGE);
    struct mapping *mapping = block ? __libc_calloc(1, sizeof *mapping + length / PAGE) : NULL;
    if (!mapping) return __libc_free(block), -ENOMEM;
    *mapping = (struct mapping){mappings, block, (char *)whole_pages((size_t)block), length, length, !file, .offset = offset};
    long result = file ? fill(mapping, file, is_shared, is_writable) : 0;
    if (result < 0) return discard(mapping), result;
    mappings = mapping;
    if (mapping->file) update_hook();
    return (long)mapping->start;
}

static bool overlaps(const struct mapping *mapping, const char *start, size_t length) {
    return start < mapping->start + mapping->length && mapping->start < start + length;
}

long __sys_munmap(void *address, size_t length) {
    char *start = address;
    if ((size_t)start % PAGE || length == 0) return -EINVAL;
    for (struct mapping **link = &mappings, *mapping; (mapping = *link);) {
        if (overlaps(mapping, start, length)) {
            if (mapping->file) must_succeed(write_back(mapping));
            size_t end = MIN(start + whole_pages(length), mapping->start + mapping->length) - mapping->start;
            for (size_t at = MAX(start, mapping->start) - mapping->start; at < end; at += PAGE) {
                mapping->mapped -= mapping->is_unmapped[at / PAGE] ? 0 : PAGE;
                mapping->is_unmapped[at / PAGE] = true;
            }
        }
        if (mapping->mapped > 0) link = &mapping->next;
        else *link = mapping->next, discard(mapping);
    }
    update_hook();
    return 0;
}

long __sys_msync(void *address, size_t length, int flags) {
    if ((size_t)address % PAGE) return -EINVAL;
    long result = length ? -ENOMEM : 0;
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->next) {
        if (!overlaps(mapping, address, length)) continue;
        result = 0;
        if (!mapping->file) continue;
        TRY(write_back(mapping));
        TRY(refresh(mapping));
        if ((flags & MS_SYNC) && mapping->last_seen) TRY(__sys_error(__wasi_fd_sync(mapping->file->host)));
    }
    return result;
}

/* All memory can be read and written, and no access can be forbidden. */
long __sys_mprotect(void *address, size_t length, int protection) {
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->next)
        if (overlaps(mapping, address, length) && mapping->file && !mapping->last_seen) return -ENOTSUP;
    return protection == (PROT_READ | PROT_WRITE) ? 0 : -ENOTSUP;
}

/* Only MADV_DONTNEED changes what a program sees: a private mapping loses its stores. */
long __sys_madvise(void *address, size_t length, int advice) {
    char *start = address;
    if (advice != MADV_DONTNEED) return advice == MADV_REMOVE ? -ENOTSUP : 0;
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->next) {
        if (start < mapping->start || start + length > mapping->start + mapping->length) continue;
        if (mapping->is_anonymous) memset(start, 0, length);
        if (mapping->is_anonymous || mapping->file) return 0;
    }
    return -ENOTSUP;
}
