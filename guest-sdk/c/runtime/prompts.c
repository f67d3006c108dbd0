/* Shows a prompt before the program waits for its answer, as glibc does and wasi-libc does not.
 * The linker puts this in place of libc's own function, for --wrap=__stdio_read. */
#include <stdio.h>

size_t __real___stdio_read(FILE *stream, unsigned char *into, size_t len);

size_t __wrap___stdio_read(FILE *stream, unsigned char *into, size_t len) {
    if (stream == stdin) fflush(stdout);
    return __real___stdio_read(stream, into, len);
}
