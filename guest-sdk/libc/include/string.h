/* Adds what glibc has in this header. */
#include <features.h>

/* GNU's `strerror_r` returns the text, and musl declares only POSIX's. */
#ifdef _GNU_SOURCE
#define strerror_r __xpg_strerror_r
#endif
#include_next <string.h>
#undef strerror_r

#ifndef _RMPI_STRING_H
#define _RMPI_STRING_H
#ifdef _GNU_SOURCE
__BEGIN_DECLS
char *strerror_r(int, char *, size_t) __asm__("__gnu_strerror_r");
void *rawmemchr(const void *, int);
__END_DECLS
#endif
#endif
