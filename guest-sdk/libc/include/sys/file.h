/* glibc's header brings in more. */
#include_next <sys/file.h>
#include <fcntl.h>
