/* Adds what glibc has in this header. */
#include_next <sys/stat.h>

#ifndef _RMPI_SYS_STAT_H
#define _RMPI_SYS_STAT_H
#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define ACCESSPERMS 0777
#define ALLPERMS 07777
#define DEFFILEMODE 0666
#define S_BLKSIZE 512
#endif
#endif
