/* glibc's functions for error messages. */
#ifndef _RMPI_ERROR_H
#define _RMPI_ERROR_H

#include <features.h>

__BEGIN_DECLS
void error(int, int, const char *, ...) __attribute__((__format__(__printf__, 3, 4)));
void error_at_line(int, int, const char *, unsigned, const char *, ...) __attribute__((__format__(__printf__, 5, 6)));
extern unsigned error_message_count;
__END_DECLS

#endif
