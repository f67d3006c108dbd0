/* Adds what glibc has in this header. */
#include_next <dirent.h>

#ifndef _RMPI_DIRENT_H
#define _RMPI_DIRENT_H
#include <limits.h>

#define MAXNAMLEN 255
#endif
