/* What the files of this folder share. They start `main`, and are the runtimes of C++ and OpenMP. */

#ifdef __cplusplus
extern "C" {
#endif

/* Calls to the host, in src/runtime_support.rs */
int rmpi_libc_rank(void);
__attribute__((noreturn)) void rmpi_libc_fail(int status, const char *message);

/* In guest-sdk/libc */
const char *__sys_getenv(const char *name);
extern int __libc_argc;
extern char **__libc_argv, **__environ;

#ifdef __cplusplus
}
#endif

/* For a name that a program may define itself. */
#define WEAK __attribute__((weak))
