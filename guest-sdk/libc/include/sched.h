/* With glibc, programs also get the CPU sets by defining its internal macro. */
#include <features.h>
#include <stddef.h>

#if defined(__USE_GNU) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE
#include_next <sched.h>
#undef _GNU_SOURCE
#else
#include_next <sched.h>
#endif
