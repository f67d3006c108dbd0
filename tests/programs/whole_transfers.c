// Each call that reads or writes a file moves all of its buffers, however large they are.
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = (130 << 20) + 3, PART = (1 << 20) + 5 };

static void mark(char *bytes, int len, int step) {
    for (int at = 0; at < len; at += step) bytes[at] = 1 + at % 251;
}

static int is_marked(const char *bytes, int len, int step) {
    for (int at = 0; at < len; at += step)
        if (bytes[at] != (char)(1 + at % 251)) return 0;
    return 1;
}

static void one_large_buffer(FILE *file) {
    char *bytes = calloc(LARGE, 1);
    int fd = fileno(file);
    mark(bytes, LARGE, 4099);
    EQ(fwrite(bytes, 1, LARGE, file), LARGE);
    rewind(file);
    memset(bytes, 0, LARGE);
    EQ(fread(bytes, 1, LARGE, file), LARGE);
    TRUE(is_marked(bytes, LARGE, 4099));

    EQ(lseek(fd, 2, SEEK_SET), 2);
    EQ(pwrite(fd, bytes, LARGE, 7), LARGE);
    memset(bytes, 0, LARGE);
    EQ(pread(fd, bytes, LARGE, 7), LARGE);
    TRUE(is_marked(bytes, LARGE, 4099));
    EQ(pread(fd, bytes, LARGE, LARGE), 7);
    EQ(lseek(fd, 0, SEEK_CUR), 2);
    free(bytes);
}

static void several_buffers(int fd, int len) {
    char *out = calloc(len, 1), *in = calloc(len, 1);
    struct iovec from[] = {{out, 3}, {NULL, 0}, {out + 3, len - 4}, {out + len - 1, 1}};
    struct iovec into[] = {{NULL, 0}, {in, 1}, {in + 1, len - 3}, {in + len - 2, 2}};
    mark(out, len, 1);
    EQ(writev(fd, from, 4), len);
    EQ(pwritev(fd, from, 4, len), len);
    EQ(lseek(fd, 0, SEEK_CUR), len);
    EQ(readv(fd, into, 4), len);
    TRUE(is_marked(in, len, 1));
    memset(in, 0, len);
    EQ(preadv(fd, into, 4, 0), len);
    TRUE(is_marked(in, len, 1));
    EQ(preadv(fd, into, 4, 2 * len - 2), 2);
    EQ(readv(fd, into, 4), 0);
    free(out), free(in);
}

static void refusals(int fd) {
    char byte;
    TRUE(pread(fd, &byte, 1, -1) == -1 && errno == EINVAL);
    TRUE(pread(STDIN_FILENO, &byte, 1, 0) == -1 && errno == ESPIPE);
    TRUE(write(99, &byte, 0) == -1 && errno == EBADF);
}

int main(void) {
    begin();
    FILE *file = tmpfile();
    one_large_buffer(file);
    refusals(fileno(file));
    fclose(file);
    several_buffers(fileno(tmpfile()), 10);
    several_buffers(fileno(tmpfile()), PART);
    return end();
}
