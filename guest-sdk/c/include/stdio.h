/* Adds to WASI's header what programs written for Linux expect in it. */
/* WASI's header declares tmpfile as unavailable, so that declaration gets another name. */
#define tmpfile __wasi_tmpfile
#include_next <stdio.h>
#undef tmpfile

#ifndef RMPI_STDIO_H
#define RMPI_STDIO_H

#ifdef __cplusplus
extern "C" {
#endif
FILE *tmpfile(void);
#if defined(_POSIX_SOURCE) || defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
FILE *popen(const char *, const char *);
int pclose(FILE *);
#endif
#ifdef __cplusplus
}
#endif

#endif
