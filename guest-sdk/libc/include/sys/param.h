/* glibc's header brings in more. */
#include_next <sys/param.h>
#include <signal.h>
#include <sys/types.h>
