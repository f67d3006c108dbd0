/* glibc's header brings in more. */
#include_next <sys/socket.h>
#include <sys/types.h>
