/* glibc leaves these names to programs, which declare their own. */
#include_next <limits.h>

#ifndef _RMPI_LIMITS_H
#define _RMPI_LIMITS_H
#undef ARG_MAX
#undef FILESIZEBITS
#undef PAGESIZE
#undef PAGE_SIZE
#undef SEM_NSEMS_MAX
#undef SYMLOOP_MAX
#undef TZNAME_MAX
#endif
