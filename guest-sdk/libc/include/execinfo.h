/* A program cannot read its own call stack, so `backtrace` finds no frames. A failed rank's report has them. */
#ifndef _RMPI_EXECINFO_H
#define _RMPI_EXECINFO_H

#include <features.h>

__BEGIN_DECLS
int backtrace(void **, int);
char **backtrace_symbols(void *const *, int);
void backtrace_symbols_fd(void *const *, int, int);
__END_DECLS

#endif
