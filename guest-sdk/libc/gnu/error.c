#include "gnu.h"

#include <errno.h>
#include <error.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

WEAK unsigned error_message_count;

static void print(int status, int code, const char *file, unsigned line, const char *format, va_list details) {
    fflush(stdout);
    if (file) fprintf(stderr, "%s:%s:%u: ", program_invocation_name, file, line);
    else fprintf(stderr, "%s: ", program_invocation_name);
    vfprintf(stderr, format, details);
    fprintf(stderr, code ? ": %s\n" : "\n", strerror(code));
    error_message_count++;
    if (status) exit(status);
}

WEAK void error(int status, int code, const char *format, ...) {
    va_list details;
    va_start(details, format);
    print(status, code, NULL, 0, format, details);
    va_end(details);
}

WEAK void error_at_line(int status, int code, const char *file, unsigned line, const char *format, ...) {
    va_list details;
    va_start(details, format);
    print(status, code, file, line, format, details);
    va_end(details);
}
