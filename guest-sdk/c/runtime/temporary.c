/* Temporary files, which lie in the working directory: a rank has no /tmp. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

WEAK int mkstemp(char *name) {
    size_t length = strlen(name);
    if (length < 6 || strcmp(name + length - 6, "XXXXXX")) return errno = EINVAL, -1;
    for (;;) {
        for (size_t at = length - 6; at < length; at++) name[at] = 'a' + arc4random_uniform(26);
        int file = rmpi_libc_open(name, O_RDWR | O_CREAT | O_EXCL);
        if (file >= 0 || errno != EEXIST) return file;
    }
}

WEAK FILE *tmpfile(void) {
    char name[] = ".tmpXXXXXX";
    int file = mkstemp(name);
    return file < 0 ? NULL : (rmpi_libc_unlink(name), fdopen(file, "w+"));
}
