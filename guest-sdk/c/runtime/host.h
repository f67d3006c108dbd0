/* What the files of this folder share. The folder adds to WASI's C and C++ libraries what programs
 * written for Linux expect. */
#ifdef __cplusplus
extern "C" {
#endif

/* Calls to the host, in src/runtime_support.rs */
int rmpi_libc_rank(void);
int rmpi_libc_processor_name(char *into, int capacity);
__attribute__((noreturn)) void rmpi_libc_fail(int status, const char *message);

/* In system.c */
const char *rmpi_libc_getenv(const char *name);
int rmpi_libc_open(const char *path, int flags);
int rmpi_libc_unlink(const char *path);

#ifdef __cplusplus
}
#endif

/* For a name that a program may define itself. */
#define WEAK __attribute__((weak))
