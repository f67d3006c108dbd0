/* Linux's system calls, for musl, made of the host's functions. This is the part of a kernel that a
 * process can hold itself: its descriptors, its working directory, its mappings and its signals.
 *
 * A program may use POSIX's names for its own things, so this folder calls only standard C and
 * reserved names. Reports leave out the frames of functions whose names start with `__sys_`. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "../musl/arch/wasm64/syscall_table.h"
#include "host.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Returns a negated errno to the caller. */
#define TRY(call)                     \
    do {                              \
        long status_ = (call);        \
        if (status_ < 0) return status_; \
    } while (0)

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *block);

/* process.c */

/* The loader makes every access below the lowest address trap, so that a null pointer fails. */
enum { WASM_PAGE = 65536, LOWEST_ADDRESS = 65536 };
#define MOST_MEMORY (1UL << 32)

size_t __sys_memory_size(void);

/* errors.c */

/* 0, or the negated errno for one of WASI's. */
long __sys_error(int wasi_errno);
/* 0 if the rank has these bytes, or else -EFAULT. */
long __sys_check_memory(const void *start, size_t length);

/* descriptors.c */

enum kind { STREAM, REGULAR_FILE, FOLDER, NULL_DEVICE, ZERO_DEVICE, FULL_DEVICE, RANDOM_DEVICE, BUILT_IN_TEXT };
enum { MOST_DESCRIPTORS = 16384 };

/* What POSIX calls an open file description. Several descriptors and mappings may share one. */
struct file {
    enum kind kind;
    int references;
    /* The access mode and the status flags. */
    int flags;
    /* The host's descriptor of a stream, a regular file or a folder. */
    int host;
    /* A folder's absolute path, or a built-in file's contents. */
    char *text;
    /* How far a folder or a built-in file has been read. */
    uint64_t position;
};

/* Null if the descriptor is not open. */
struct file *__sys_file(int fd);
/* Gives the file the lowest free descriptor. If there is none, it drops the caller's reference. */
long __sys_add_descriptor(struct file *file, bool closes_on_exec);
void __sys_release(struct file *file);
/* For a descriptor that the program has not seen. `close` would also release its record locks on the file. */
long __sys_remove_descriptor(int fd);
/* Whether the program has ever asked for a record lock. */
extern bool __sys_has_locked_ranges;

#define OPEN_FILE(name, fd)             \
    struct file *name = __sys_file(fd); \
    if (!name) return -EBADF

static inline bool is_hosts(const struct file *file) { return file->kind <= FOLDER; }

/* transfers.c */

enum direction { READING, WRITING };
/* For an offset: the file's own position, which then moves. */
enum { AT_POSITION = -1 };

long __sys_transfer(struct file *file, enum direction direction, const struct iovec *buffers, int count, long offset);

/* paths.c */

/* Where a path leads. */
struct location {
    enum {
        /* The host knows: it lies in a granted folder, or the host refuses it and tells the user. */
        ON_HOST,
        /* A folder on the way to a granted one. It is known to exist, but the host refuses to open it. */
        ABOVE_GRANT,
        /* A device, or a file of devices.c. */
        BUILT_IN,
    } place;
    /* The host's preopen, and the path inside it. */
    int folder;
    const char *inside;
    /* With no `.`, `..` or link, but for a last link that was not to be followed. */
    char absolute[PATH_MAX + 1];
};

long __sys_locate(int folder, const char *path, bool follows_link, struct location *into);

#define LOCATE(name, folder, path, follows_link) \
    struct location name;                        \
    TRY(__sys_locate(folder, path, follows_link, &name))
/* A location as the host's functions take it. */
#define HOST_PATH(location) (location).folder, AT((location).inside), strlen((location).inside)

/* devices.c */

bool __sys_is_built_in(const char *absolute);
long __sys_open_built_in(const char *absolute, int flags);

/* locks.c */

long __sys_lock_range(struct file *file, int command, struct flock *lock);

/* hooks.c */

/* Writes the stores to shared mappings to their files, and with `reads_back` takes in what others have
 * written. It is null while there is no such mapping. */
extern void (*__sys_mapping_hook)(bool reads_back);
/* Call it after setting or clearing either hook, and when the first thread is started. */
void __sys_hooks_changed(void);

/* clocks.c */

enum { BILLION = 1000000000 };
#define NEVER INT64_MAX

/* The monotonic clock, in nanoseconds. */
int64_t __sys_now(void);
/* The monotonic time when `length` will have passed, NEVER for null, or -EINVAL. */
int64_t __sys_deadline(const struct timespec *length);

static inline struct timespec to_timespec(int64_t nanoseconds) {
    return (struct timespec){nanoseconds / BILLION, nanoseconds % BILLION};
}

/* waits.c */

/* Blocks until the deadline, which gives 0, or until `input` is not null and can be read, which gives 1.
 * Gives -EINTR if a signal handler has run first. */
long __sys_wait(int64_t deadline, const struct file *input);

/* threads.c */

enum { MOST_THREADS = 1024 };
extern __thread int __sys_thread_number;
/* The number of the thread with this id, or -ESRCH. */
int __sys_number_of_thread(int id);
/* These two go around a wait, or a call of the program's code. */
int __sys_give_up_lock(void);
void __sys_retake_lock(int depth);
/* False if the time has passed. */
bool __sys_sleep_until_interrupted(int64_t nanoseconds);

/* signals.c */

/* For a thread that ends, whose number a later one will have. */
void __sys_forget_thread_signals(void);
void __sys_swap_signal_mask(unsigned long mask, unsigned long *old);
/* When the interval timer next expires. It and the next are defined in hooks.c. */
extern int64_t __sys_timer_due;
/* Whether the latest handler that has run was installed with SA_RESTART. */
extern bool __sys_restarts_calls;
