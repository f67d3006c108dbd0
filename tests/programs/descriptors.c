// Descriptors, devices and the working directory.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

#define REFUSED(call, code) (errno = 0, EQ((long)(call), -1), EQ(errno, code))

static const char *contents(const char *path) {
    static char text[64];
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = 0;
    if (file) fclose(file);
    return text;
}

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    TRUE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void redirection(void) {
    int saved = dup(1);
    EQ(saved, 3);
    TRUE(freopen("out", "w", stdout));
    printf("by stdio, "), fflush(stdout);
    // The copy shares the position.
    int copy = fcntl(1, F_DUPFD, 20);
    EQ(fcntl(copy, F_GETFL) & O_ACCMODE, O_WRONLY);
    TRUE(copy == 20 && write(copy, "by a copy", 9) == 9 && lseek(1, 0, SEEK_CUR) == 19);
    TRUE(dup2(saved, 1) == 1 && close(saved) == 0 && close(copy) == 0);
    TEXT(contents("out"), "by stdio, by a copy");
    REFUSED(close(copy), EBADF);
    REFUSED(dup2(copy, 1), EBADF);
    EQ(remove("out"), 0);
}

static void devices(void) {
    unsigned char bytes[32] = {1}, zeros[32] = {0};
    int null = open("/dev/null", O_RDWR), zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
    int full = open("/dev/full", O_WRONLY), errors = open("/dev/stderr", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    TRUE(write(null, bytes, 32) == 32 && read(null, bytes, 32) == 0);
    TRUE(read(zero, bytes, 32) == 32 && memcmp(bytes, zeros, 32) == 0);
    TRUE(read(random, bytes, 32) == 32 && memcmp(bytes, zeros, 32) != 0);
    REFUSED(write(full, bytes, 1), ENOSPC);
    REFUSED(write(zero, bytes, 1), EBADF);
    REFUSED(read(zero, NULL, 1), EFAULT);
    REFUSED(lseek(errors, 0, SEEK_CUR), ESPIPE);
    struct stat facts;
    TRUE(stat("/dev/null", &facts) == 0 && S_ISCHR(facts.st_mode) && !isatty(null));
    close(null), close(zero), close(random), close(full), close(errors);
}

static void folders(void) {
    char here[PATH_MAX], inside[PATH_MAX], path[PATH_MAX + 20];
    TRUE(getcwd(here, sizeof here) && here[0] == '/');
    TRUE(mkdir("tmp", 0755) == 0 && mkdir("tmp/deep/", 0755) == 0 && symlink("tmp/deep", "link") == 0);
    save("tmp/name", "relative");
    sprintf(path, "/tmp/name.%d", me);
    save(path, "private");
    TEXT(contents("link/../name"), "relative");
    TEXT(contents(path), "private");
    EQ(access(path + 1, F_OK), -1);

    TRUE(chdir("link") == 0 && getcwd(inside, sizeof inside));
    TEXT(inside + strlen(here), "/tmp/deep");
    TEXT(realpath("../name", path) + strlen(here), "/tmp/name");
    REFUSED(chdir("../name"), ENOTDIR);
    REFUSED(open("absent/../../name", O_RDONLY), ENOENT);
    EQ(chdir(here), 0);

    // As `mkdir -p` does with an absolute path.
    for (char *slash = inside; (slash = strchr(slash + 1, '/')); *slash = '/') *slash = 0, REFUSED(mkdir(inside, 0755), EEXIST);

    FOR(i, 100) sprintf(path, "tmp/deep/a-name-long-enough-to-need-several-calls-%d", i), save(path, "");
    DIR *folder = opendir("link");
    int files = 0, others = 0;
    for (struct dirent *entry; (entry = readdir(folder));) entry->d_type == DT_REG ? files++ : others++;
    TRUE(files == 100 && others == 2);
    FOR(i, 100) sprintf(path, "a-name-long-enough-to-need-several-calls-%d", i), EQ(unlinkat(dirfd(folder), path, 0), 0);
    closedir(folder);
    TRUE(remove("link") == 0 && remove("tmp/deep") == 0 && remove("tmp/name") == 0 && rmdir("tmp") == 0);
}

static void mappings(void) {
    int fd = open("mapped", O_RDWR | O_CREAT, 0644);
    char byte;
    EQ(ftruncate(fd, 8192), 0);
    char *shared = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    strcpy(shared, "kept"), strcpy(private, "dropped");
    TRUE(pread(fd, &byte, 1, 0) == 1 && byte == 'k');
    TRUE(pwrite(fd, "w", 1, 0) == 1 && shared[0] == 'w');
    EQ(close(fd), 0);
    EQ(munmap(shared + 4096, 4096), 0);
    shared[4] = '!';
    TRUE(munmap(shared, 4096) == 0 && munmap(private, 8192) == 0);
    TEXT(contents("mapped"), "wept!");

    fd = open("mapped", O_RDONLY);
    REFUSED(mmap(NULL, 10, PROT_WRITE, MAP_SHARED, fd, 0), EACCES);
    TRUE(close(fd) == 0 && remove("mapped") == 0);
}

int main(void) {
    char own[32];
    begin();
    sprintf(own, "descriptors.%d", me);
    TRUE(mkdir(own, 0755) == 0 && chdir(own) == 0);
    redirection();
    devices();
    folders();
    mappings();
    TRUE(chdir("..") == 0 && rmdir(own) == 0);
    return end();
}
