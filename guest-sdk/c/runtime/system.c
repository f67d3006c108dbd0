/* `getenv`, `getcwd`, `open` and `unlink` for the library's own use. A program may use those names
 * for its own things. Calling one would then call the program's, and linking the object of libc that
 * defines one would define it twice. So these reach libc only through its reserved names. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <wasi/libc-environ.h>
#include <wasi/libc-find-relpath.h>
#include <wasi/libc-nocwd.h>

#include "host.h"

const char *rmpi_libc_getenv(const char *name) {
    size_t length = strlen(name);
    for (char **entry = __wasilibc_get_environ(); entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}

/* libc's variable is linked if the program can change its working directory, which starts at `/`. */
extern char *__wasilibc_cwd WEAK;

const char *rmpi_libc_getcwd(void) { return &__wasilibc_cwd ? __wasilibc_cwd : "/"; }

/* Returns the preopened directory that holds `path`, or -1. `*relative` is a buffer of PATH_MAX
 * bytes on entry, and the path within that directory on return. */
static int find_directory(const char *path, char **relative) {
    const char *prefix;
    if (strlen(rmpi_libc_getcwd()) + 1 + strlen(path) >= PATH_MAX) return errno = ENAMETOOLONG, -1;
    int directory = __wasilibc_find_relpath(path, &prefix, relative, PATH_MAX);
    return directory < 0 ? (errno = ENOENT, -1) : directory;
}

int rmpi_libc_open(const char *path, int flags) {
    char buffer[PATH_MAX], *relative = buffer;
    int directory = find_directory(path, &relative);
    return directory < 0 ? -1 : __wasilibc_nocwd_openat_nomode(directory, relative, flags);
}

int rmpi_libc_unlink(const char *path) {
    char buffer[PATH_MAX], *relative = buffer;
    int directory = find_directory(path, &relative);
    return directory < 0 ? -1 : __wasilibc_nocwd___wasilibc_unlinkat(directory, relative);
}
