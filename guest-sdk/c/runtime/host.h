/* What the Rust part of the library does for this one, in src/runtime_support.rs. */
#ifdef __cplusplus
extern "C" {
#endif

int rmpi_libc_rank(void);
int rmpi_libc_processor_name(char *into, int capacity);
__attribute__((noreturn)) void rmpi_libc_fail(int status, const char *message);

#ifdef __cplusplus
}
#endif

/* A program may define any of these names itself. */
#define WEAK __attribute__((weak))
