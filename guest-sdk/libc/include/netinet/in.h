/* glibc's header brings in more. */
#include_next <netinet/in.h>
#include <sys/types.h>
