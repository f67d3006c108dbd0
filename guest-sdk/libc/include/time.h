/* Adds what glibc has in this header. */
#include_next <time.h>

#ifndef _RMPI_TIME_H
#define _RMPI_TIME_H
/* Linux has no such clock. Programs that find the name, as FFTW does, would use it to time themselves. */
#undef CLOCK_SGI_CYCLE

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
__BEGIN_DECLS
time_t timelocal(struct tm *);
__END_DECLS
#endif
#endif
