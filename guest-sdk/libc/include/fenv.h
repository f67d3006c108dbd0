/* Adds what glibc has in this header. */
#include_next <fenv.h>

#ifndef _RMPI_FENV_H
#define _RMPI_FENV_H
#include <features.h>

#ifdef _GNU_SOURCE
__BEGIN_DECLS
int feenableexcept(int), fedisableexcept(int), fegetexcept(void);
__END_DECLS
#endif
#endif
