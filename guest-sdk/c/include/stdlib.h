/* Adds to WASI's header what programs written for Linux expect in it. */
#include_next <stdlib.h>

#ifndef RMPI_STDLIB_H
#define RMPI_STDLIB_H

#ifdef __cplusplus
extern "C" {
#endif
int system(const char *);
#if defined(_POSIX_SOURCE) || defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
int mkstemp(char *);
#endif
#ifdef __cplusplus
}
#endif

#endif
