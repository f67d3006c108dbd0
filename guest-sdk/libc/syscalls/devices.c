/* The files that every rank has, whatever it was granted. */
#include "internal.h"

static const struct entry {
    const char *name;
    enum kind kind;
    /* For a stream, the descriptor that it stands for. */
    int fd;
    /* A format that takes the processor's name. */
    const char *text;
} ENTRIES[] = {
    {"null", NULL_DEVICE},
    {"zero", ZERO_DEVICE},
    {"full", FULL_DEVICE},
    {"random", RANDOM_DEVICE},
    {"urandom", RANDOM_DEVICE},
    {"stdin", STREAM, 0},
    {"stdout", STREAM, 1},
    {"stderr", STREAM, 2},
    {"fd/0", STREAM, 0},
    {"fd/1", STREAM, 1},
    {"fd/2", STREAM, 2},
    /* musl is built to read these in place of those in /etc, which the user may grant or not. */
    {".etc/passwd", BUILT_IN_TEXT, .text = "user:x:1000:1000::/tmp:/bin/false\n"},
    {".etc/group", BUILT_IN_TEXT, .text = "user:x:1000:\n"},
    {".etc/hosts", BUILT_IN_TEXT, .text = "127.0.0.1 localhost\n127.0.1.1 %s\n"},
    {".etc/resolv.conf", BUILT_IN_TEXT, .text = ""},
    {".etc/services", BUILT_IN_TEXT, .text = ""},
};

static const struct entry *find(const char *absolute) {
    if (strncmp(absolute, "/dev/", 5)) return NULL;
    for (size_t at = 0; at < sizeof ENTRIES / sizeof *ENTRIES; at++)
        if (strcmp(absolute + 5, ENTRIES[at].name) == 0) return &ENTRIES[at];
    return NULL;
}

bool __sys_is_built_in(const char *absolute) { return find(absolute); }

/* Not by `snprintf`, which every program that opens a file would then link. */
static char *fill_in(const char *format) {
    enum { LONGEST_NAME = 256 };
    char *text = __libc_calloc(1, strlen(format) + LONGEST_NAME + 1), *place = text ? strstr(strcpy(text, format), "%s") : NULL;
    if (place) strcpy(place + rmpi_libc_processor_name(place, LONGEST_NAME), format + (place - text) + 2);
    return text;
}

long __sys_open_built_in(const char *absolute, int flags) {
    const struct entry *entry = find(absolute);
    if (flags & O_DIRECTORY) return -ENOTDIR;
    if ((flags & O_CREAT) && (flags & O_EXCL)) return -EEXIST;
    if (entry->kind == STREAM) return __sys_dup(entry->fd);
    if (entry->text && (flags & O_ACCMODE) != O_RDONLY) return -EACCES;
    struct file *file = __libc_malloc(sizeof *file);
    if (!file) return -ENOMEM;
    *file = (struct file){entry->kind, 1, flags & O_ACCMODE, .text = entry->text ? fill_in(entry->text) : NULL};
    if (entry->text && !file->text) return __sys_release(file), -ENOMEM;
    return __sys_add_descriptor(file, flags & O_CLOEXEC);
}
