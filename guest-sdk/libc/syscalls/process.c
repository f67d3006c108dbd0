/* A rank's arguments, its end, and its identity and limits. The identity is made up, to reveal nothing
 * of the machine. */
#include "internal.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

enum { LAUNCHER = 1000, USER = 1000 };

extern char __stack_high;

void __sys_measure_strings(size_t *arguments, size_t *variables, size_t *bytes) {
    uint32_t counts[2], sizes[2];
    __wasi_args_sizes_get(AT(&counts[0]), AT(&sizes[0]));
    __wasi_environ_sizes_get(AT(&counts[1]), AT(&sizes[1]));
    *arguments = counts[0], *variables = counts[1], *bytes = sizes[0] + sizes[1];
}

/* The host has stored 32-bit pointers in `list`. They are made again from the text, whose end is returned. */
static char *widen(char **list, size_t count, char *text) {
    for (size_t at = 0; at < count; at++) list[at] = text, text += strlen(text) + 1;
    list[count] = NULL;
    return text;
}

void __sys_copy_strings(char **arguments, size_t argument_count, char **variables, size_t variable_count, char *text) {
    __wasi_args_get(AT(arguments), AT(text));
    text = widen(arguments, argument_count, text);
    __wasi_environ_get(AT(variables), AT(text));
    widen(variables, variable_count, text);
}

/* For the libraries' own use: a program may have a `getenv` of its own. */
const char *__sys_getenv(const char *name) {
    extern char **__environ;
    size_t length = strlen(name);
    for (char **entry = __environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}

/* Stable Rust has none of these three instructions for wasm64. */
size_t __sys_memory_size(void) { return __builtin_wasm_memory_size(0) * WASM_PAGE; }
bool __sys_grow_memory(size_t bytes) { return __builtin_wasm_memory_grow(0, bytes / WASM_PAGE) != SIZE_MAX; }
_Noreturn void __sys_trap(void) { __builtin_trap(); }

long __sys_exit_group(int status) {
    if (__sys_mapping_hook) __sys_mapping_hook(false);
    __wasi_proc_exit(status);
}

long __sys_getpid(void) { return LAUNCHER + 1 + rmpi_libc_rank(); }
long __sys_getppid(void) { return LAUNCHER; }
long __sys_getpgid(int process) { return LAUNCHER; }
long __sys_getuid(void) { return USER; }
long __sys_geteuid(void) { return USER; }
long __sys_getgid(void) { return USER; }
long __sys_getegid(void) { return USER; }

/* A rank can start no process. */
long __sys_wait4(void) { return -ECHILD; }

long __sys_uname(struct utsname *into) {
    *into = (struct utsname){.sysname = "Linux", .release = "0.1", .version = "rmpi-wasm", .machine = "wasm64"};
    rmpi_libc_processor_name(into->nodename, sizeof into->nodename - 1);
    return 0;
}

long __sys_sysinfo(struct sysinfo *into) {
    size_t used = __sys_memory_size();
    *into = (struct sysinfo){.uptime = __sys_now() / BILLION, .totalram = MOST_MEMORY, .freeram = MOST_MEMORY - used, .procs = 1, .mem_unit = 1};
    return 0;
}

/* No limit can change while a rank runs. */
long __sys_prlimit64(int process, int resource, const struct rlimit *wanted, struct rlimit *old) {
    if ((unsigned)resource >= RLIM_NLIMITS) return -EINVAL;
    rlim_t limit = resource == RLIMIT_STACK    ? (size_t)&__stack_high - LOWEST_ADDRESS
                   : resource == RLIMIT_NOFILE ? MOST_DESCRIPTORS
                   : resource == RLIMIT_CORE   ? 0
                                               : RLIM_INFINITY;
    if (wanted && (wanted->rlim_cur != limit || wanted->rlim_max != limit)) return -EPERM;
    if (old) *old = (struct rlimit){limit, limit};
    return 0;
}

/* A rank sees its share of the cores. */
long __sys_sched_getaffinity(int process, size_t bytes, unsigned long *into) {
    size_t cores = rmpi_libc_cores(), used = (cores + LONG_BIT - 1) / LONG_BIT * sizeof *into;
    if (bytes < used) return -EINVAL;
    memset(into, 0, used);
    for (size_t core = 0; core < cores; core++) into[core / LONG_BIT] |= 1UL << core % LONG_BIT;
    return used;
}

/* A thread cannot be kept to only some of them. */
long __sys_sched_setaffinity(int process, size_t bytes, const unsigned char *set) {
    size_t cores = rmpi_libc_cores(), named = 0;
    for (size_t core = 0; core < MIN(cores, 8 * bytes); core++) named += set[core / 8] >> core % 8 & 1;
    return named == cores ? 0 : named ? -EPERM : -EINVAL;
}

long __sys_getcpu(unsigned *processor, unsigned *node) {
    if (processor) *processor = 0;
    if (node) *node = 0;
    return 0;
}

long __sys_getrandom(void *into, size_t length) {
    enum { MOST_BYTES = 32 << 20 };
    length = MIN(length, MOST_BYTES);
    TRY(__sys_check_memory(into, length));
    return __sys_error(__wasi_random_get(AT(into), length)) ?: (long)length;
}
