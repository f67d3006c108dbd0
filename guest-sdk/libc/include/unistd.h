/* Adds what glibc has in this header. */
#include_next <unistd.h>

#ifndef _RMPI_UNISTD_H
#define _RMPI_UNISTD_H
#ifdef _GNU_SOURCE
#define TEMP_FAILURE_RETRY(call) \
    (__extension__({ long __result; while ((__result = (long)(call)) == -1 && errno == EINTR) {} __result; }))
#endif
#endif
