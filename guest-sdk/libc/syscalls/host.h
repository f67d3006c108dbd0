/* The host's functions that the system calls are made of. They take 32-bit addresses. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t address;
#define AT(pointer) ((address)(uintptr_t)(pointer))

/* WASI preview 1. Each returns one of WASI's error numbers, which `__sys_error` translates. */
#define WASI(name, ...) \
    __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) int __wasi_##name(__VA_ARGS__);
/* A path is a folder's descriptor, and the address and the length of the text. */
#define PATH int, address, uint32_t

WASI(args_sizes_get, address count, address bytes)
WASI(args_get, address pointers, address text)
WASI(environ_sizes_get, address count, address bytes)
WASI(environ_get, address pointers, address text)
WASI(clock_res_get, int clock, address into)
WASI(clock_time_get, int clock, uint64_t precision, address into)
WASI(fd_close, int fd)
WASI(fd_fdstat_get, int fd, address into)
WASI(fd_fdstat_set_flags, int fd, int flags)
WASI(fd_filestat_get, int fd, address into)
WASI(fd_filestat_set_size, int fd, uint64_t size)
WASI(fd_filestat_set_times, int fd, uint64_t accessed, uint64_t modified, int which)
WASI(fd_pread, int fd, address buffers, int count, uint64_t offset, address moved)
WASI(fd_pwrite, int fd, address buffers, int count, uint64_t offset, address moved)
WASI(fd_read, int fd, address buffers, int count, address moved)
WASI(fd_write, int fd, address buffers, int count, address moved)
WASI(fd_prestat_get, int fd, address into)
WASI(fd_prestat_dir_name, int fd, address into, uint32_t length)
WASI(fd_readdir, int fd, address into, uint32_t capacity, uint64_t cookie, address used)
WASI(fd_seek, int fd, int64_t offset, int whence, address position)
WASI(fd_sync, int fd)
WASI(path_create_directory, PATH)
WASI(path_filestat_get, int fd, int follows, address path, uint32_t length, address into)
WASI(path_filestat_set_times, int fd, int follows, address path, uint32_t length, uint64_t accessed, uint64_t modified, int which)
WASI(path_link, int fd, int follows, address path, uint32_t length, PATH)
WASI(path_open, int fd, int follows, address path, uint32_t length, int how, uint64_t rights, uint64_t inherited, int flags, address opened)
WASI(path_readlink, PATH, address into, uint32_t capacity, address used)
WASI(path_remove_directory, PATH)
WASI(path_rename, PATH, PATH)
WASI(path_symlink, address target, uint32_t length, PATH)
WASI(path_unlink_file, PATH)
WASI(poll_oneoff, address subscriptions, address events, uint32_t count, address stored)
WASI(random_get, address into, uint32_t length)
WASI(sched_yield, void)
__attribute__((import_module("wasi_snapshot_preview1"), import_name("proc_exit"))) _Noreturn void __wasi_proc_exit(int);

enum { WASI_REALTIME, WASI_MONOTONIC, WASI_PROCESS_CPUTIME, WASI_THREAD_CPUTIME };
enum { WASI_BLOCK_DEVICE = 1, WASI_CHARACTER_DEVICE, WASI_DIRECTORY, WASI_REGULAR_FILE, WASI_SYMBOLIC_LINK = 7 };
enum { WASI_APPEND = 1 };

struct wasi_filestat {
    uint64_t device, inode;
    uint8_t type;
    uint64_t links, size, accessed, modified, changed;
};

/* What WASI lacks. The hosts supply these beside it. */
#define SYSTEM(name, ...) \
    __attribute__((import_module("rmpi:system@0.1.0"), import_name(#name))) int __system_##name(__VA_ARGS__);

/* Stores the absolute path in which the rank starts, if it fits, and returns its length. */
SYSTEM(working_directory, address into, uint32_t capacity)
/* The descriptor of the preopen /tmp if that is the job's own folder, or else -1. */
SYSTEM(private_tmp, void)
/* These return WASI's error numbers. None blocks: a lock that another holds gives `again`. `kind` is
 * F_RDLCK, F_WRLCK or F_UNLCK, and a length of 0 reaches to the end of the file. */
SYSTEM(lock_file, int fd, int kind)
SYSTEM(lock_range, int fd, int kind, int64_t start, int64_t length)
SYSTEM(test_range, int fd, int kind, int64_t start, int64_t length, address conflict)
/* Writes to the file, from `offset` on, just those bytes of `now` that differ from `before` and lie before
 * the file's end. It returns one of WASI's error numbers. */
SYSTEM(write_changes, int fd, int64_t offset, address now, address before, uint32_t length)

struct lock_conflict {
    int64_t start, length;
    /* F_UNLCK if there is none. */
    int32_t kind;
};

/* From wit/threads.wit. */
#define THREADS(name) __attribute__((import_module("rmpi:mpi/threads@0.1.0"), import_name(#name)))
THREADS(exit) _Noreturn void __host_exit(address word);
THREADS(interrupt) void __host_interrupt(uint32_t thread);

/* Calls of the `rmpi:mpi` imports, in guest-sdk/c/src/runtime_support.rs. */
int rmpi_libc_rank(void);
uint32_t rmpi_libc_cores(void);
uint32_t rmpi_libc_processor_name(char *into, uint32_t capacity);
_Noreturn void rmpi_libc_fail(int status, const char *message);
/* `handled` has bit N - 1 for each signal N that must not simply end the job. A wait in MPI that lasts
 * past `alarm` seconds from now runs the signal hook; a negative time means that no timer is set. */
void rmpi_libc_watch_signals(uint64_t handled, double alarm);
/* The signals that have come from outside since the last call. */
uint64_t rmpi_libc_take_signals(void);
