/* WebAssembly keeps its call stack where a program cannot read it. */
#include "gnu.h"

#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINE = sizeof "[0x0123456789abcdef]" };

WEAK int backtrace(void **frames, int capacity) { return 0; }

/* These print bare addresses, as glibc's do for those that have no symbol. */
WEAK char **backtrace_symbols(void *const *frames, int count) {
    char **lines = malloc(count * (sizeof *lines + LINE));
    for (int at = 0; lines && at < count; at++) sprintf(lines[at] = (char *)(lines + count) + at * LINE, "[%p]", frames[at]);
    return lines;
}

WEAK void backtrace_symbols_fd(void *const *frames, int count, int fd) {
    for (int at = 0; at < count; at++) dprintf(fd, "[%p]\n", frames[at]);
}
