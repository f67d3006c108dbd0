/* What the files of this folder share. They start `main`, and complete the runtimes of C++, Fortran and OpenMP. */

#ifdef __cplusplus
extern "C" {
#endif

/* Calls to the host, in src/runtime_support.rs */
__attribute__((noreturn)) void rmpi_libc_fail(int status, const char *message);

/* In guest-sdk/libc */
void __sys_lock(void);
void __sys_unlock(void);
extern int __libc_argc;
extern char **__libc_argv, **__environ;

#ifdef __cplusplus
}
#endif

/* For a name that a program may define itself. */
#define WEAK __attribute__((weak))
