/* Linux's limits, such as PATH_MAX. */
#ifndef _RMPI_LINUX_LIMITS_H
#define _RMPI_LINUX_LIMITS_H

#include <limits.h>

#define ARG_MAX 131072
#ifndef PATH_MAX
#define PATH_MAX 4096
#define NAME_MAX 255
#endif

#endif
