/* glibc's additions to <string.h> and <stdlib.h> that read or make text. */
#include "gnu.h"

#include <stdlib.h>
#include <string.h>

WEAK char *strerror_r(int code, char *unused, size_t capacity) { return strerror(code); }
WEAK void *rawmemchr(const void *start, int byte) { return memchr(start, byte, (size_t)1 << 32); }
WEAK long long strtoq(const char *text, char **end, int base) { return strtoll(text, end, base); }
WEAK unsigned long long strtouq(const char *text, char **end, int base) { return strtoull(text, end, base); }
WEAK int rpmatch(const char *answer) { return (*answer | 32) == 'y' ? 1 : (*answer | 32) == 'n' ? 0 : -1; }
WEAK char *canonicalize_file_name(const char *path) { return realpath(path, NULL); }
