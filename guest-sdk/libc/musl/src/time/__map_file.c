/* The files that musl reads for `TZ` and for locales. A rank has the time zones built in, and no locales. */
#include <string.h>
#include <time.h>

#define ZONES "/usr/share/zoneinfo/"

/* In libmpi: the TZif file of a zone such as Europe/Berlin, or null. */
const unsigned char *rmpi_libc_zoneinfo(const char *name, size_t *size);

const unsigned char *__map_file(const char *path, size_t *size) {
    return strncmp(path, ZONES, strlen(ZONES)) ? 0 : rmpi_libc_zoneinfo(path + strlen(ZONES), size);
}
