/* glibc's header brings in more. */
#include_next <regex.h>
#include <sys/types.h>
