/* glibc's header brings in more. */
#include_next <sys/uio.h>
#include <sys/types.h>
