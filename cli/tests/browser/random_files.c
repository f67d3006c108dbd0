// Usage: random_files SEED
// Makes random file calls on a few names and prints each result, so that two hosts can be compared.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PICK(list) list[rand() % (sizeof list / sizeof *list)]
#define SHOW(call) show(#call, path, other, (errno = 0, (call)))

static const char *paths[] = {"a", "b", "c", "d", "a/a", "a/b", "b/a", "a/a/a", "a/../c"};
static const int modes[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_RDWR | O_APPEND};
static const int ways[] = {0, O_CREAT, O_CREAT, O_CREAT | O_EXCL};
static char bytes[300];

static void show(const char *call, const char *path, const char *other, long long result) {
    printf("%s %s %s: %lld %d\n", call, path, other, result, errno);
}

static long long digest(long length) {
    unsigned sum = 0;
    for (long i = 0; i < length; i++) sum = sum * 31 + bytes[i];
    return length < 0 ? -1 : sum * 1000LL + length;
}

static long long describe(int failed, struct stat *facts) {
    return failed ? -1 : S_ISDIR(facts->st_mode) ? -2 : facts->st_size * 100 + facts->st_nlink;
}

static int count_entries(const char *path) {
    struct dirent **entries;
    return scandir(path, &entries, NULL, NULL);
}

static int reopen(int *fd, const char *path) {
    int mode = PICK(modes), way = PICK(ways);
    if (mode == O_RDONLY) way = 0;
    if (mode == O_RDWR && rand() % 4 == 0) way |= O_TRUNC;
    struct stat facts;
    if (!stat(path, &facts) && S_ISDIR(facts.st_mode)) mode = O_WRONLY;
    int opened = open(path, mode | way, 0666);
    if (opened < 0) return -1;
    if (*fd >= 0) close(*fd);
    *fd = opened;
    return mode | way;
}

int main(int argc, char **argv) {
    int fds[] = {-1, -1, -1};
    struct stat facts;
    srand(atoi(argv[argc - 1]));
    for (int step = 0; step < 3000; step++) {
        const char *path = PICK(paths), *other = PICK(paths);
        int *fd = &PICK(fds), length = 1 + rand() % sizeof bytes, offset = rand() % 900;
        int writes = *fd >= 0 && (fcntl(*fd, F_GETFL) & O_WRONLY);
        int appends = *fd >= 0 && (fcntl(*fd, F_GETFL) & O_APPEND);
        for (int i = 0; i < length; i++) bytes[i] = rand();
        switch (rand() % 16) {
        case 0: case 1: SHOW(reopen(fd, path)); break;
        case 2: if (!appends) SHOW(write(*fd, bytes, length)); break;
        case 3: if (!appends) SHOW(pwrite(*fd, bytes, length, offset)); break;
        case 4: SHOW(digest(read(*fd, bytes, length))); break;
        case 5: SHOW(digest(pread(*fd, bytes, length, offset))); break;
        case 6: SHOW(lseek(*fd, offset - 100, rand() % 3)); break;
        case 7: if (writes) SHOW(ftruncate(*fd, offset)); break;
        case 8: SHOW(describe(fstat(*fd, &facts), &facts)); break;
        case 9: SHOW(describe(stat(path, &facts), &facts)); break;
        case 10: SHOW(mkdir(path, 0777)); break;
        case 11: SHOW(rmdir(path)); break;
        case 12: SHOW(unlink(path)); break;
        case 13: SHOW(rename(path, other)); break;
        case 14: SHOW(count_entries(path)); break;
        case 15: if (appends) SHOW(write(*fd, bytes, length) + 1000 * lseek(*fd, 0, SEEK_END)); break;
        }
    }
}
