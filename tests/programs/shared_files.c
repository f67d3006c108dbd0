// The ranks of a node share a private /tmp, and there its file locks, mappings and links.
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

#define REFUSED(call, error) (EQ(call, -1), EQ(errno, error))

static MPI_Comm node;

// Runs the statement on one rank of the node, after all that came before and before all that follows.
#define ON(rank, ...) do { if (me == (rank)) { __VA_ARGS__; } MPI_Barrier(node); } while (0)

static int lock(int fd, int command, short type, off_t start, off_t length) {
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

static void holds(int fd, off_t at, short type, off_t start, off_t length) {
    struct flock found = {.l_type = F_WRLCK, .l_start = at, .l_len = 1};
    EQ(fcntl(fd, F_GETLK, &found), 0);
    EQ(found.l_type, type);
    if (type != F_UNLCK) EQ(found.l_start, start), EQ(found.l_len, length);
}

static void whole_file_locks(void) {
    int first = open("/tmp/whole", O_CREAT | O_RDWR, 0666), second = open("/tmp/whole", O_RDONLY);
    ON(0, EQ(flock(first, LOCK_EX), 0); REFUSED(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK));
    ON(1, REFUSED(flock(first, LOCK_SH | LOCK_NB), EWOULDBLOCK); EQ(lock(first, F_SETLK, F_WRLCK, 0, 0), 0));
    ON(0, EQ(flock(first, LOCK_SH), 0));
    ON(1, EQ(flock(second, LOCK_SH | LOCK_NB), 0); REFUSED(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK));
    ON(0, close(first));
    ON(1, EQ(flock(second, LOCK_EX | LOCK_NB), 0));
}

static void record_locks(void) {
    int writer = open("/tmp/records", O_CREAT | O_WRONLY, 0666), reader = open("/tmp/records", O_RDONLY);
    // One rank's locks split and join, whichever descriptors they come through.
    ON(0, EQ(lock(reader, F_SETLK, F_RDLCK, 0, 100), 0); EQ(lock(writer, F_SETLK, F_WRLCK, 10, 10), 0);
       EQ(lock(writer, F_SETLK, F_WRLCK, 20, 10), 0); EQ(lock(reader, F_SETLK, F_UNLCK, 50, 10), 0);
       EQ(lock(writer, F_SETLK, F_WRLCK, 1L << 40, 0), 0); holds(reader, 15, F_UNLCK, 0, 0);
       REFUSED(lock(reader, F_SETLK, F_WRLCK, 0, 1), EBADF); EQ(access("/tmp/records", W_OK), 0));
    ON(1, holds(reader, 9, F_RDLCK, 0, 10); holds(reader, 29, F_WRLCK, 10, 20); holds(reader, 30, F_RDLCK, 30, 20);
       holds(reader, 55, F_UNLCK, 0, 0); holds(reader, 1L << 50, F_WRLCK, 1L << 40, 0);
       EQ(lock(reader, F_SETLK, F_RDLCK, 0, 10), 0); REFUSED(lock(reader, F_SETLK, F_RDLCK, 0, 11), EAGAIN));
    ON(0, close(open("/tmp/records", O_RDONLY)));
    ON(1, EQ(lock(writer, F_SETLK, F_WRLCK, 0, 0), 0));
}

// Each rank adds to a counter in a mapping, under a lock for which it must wait.
static void counting(void) {
    enum { ROUNDS = 20 };
    int fd = open("/tmp/counter", O_CREAT | O_RDWR, 0666);
    ON(0, EQ(ftruncate(fd, sizeof(long)), 0));
    long *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    FOR(i, ROUNDS) {
        EQ(lock(fd, F_SETLKW, F_WRLCK, 0, 0), 0);
        *counter += 100;
        EQ(lock(fd, F_SETLK, F_UNLCK, 0, 0), 0);
    }
    MPI_Barrier(node);
    EQ(*counter, 100 * ROUNDS * ranks);
}

static void interleaved_stores(void) {
    enum { SIZE = 70001 };
    int fd = open("/tmp/bytes", O_CREAT | O_RDWR, 0666);
    ON(0, EQ(ftruncate(fd, SIZE), 0));
    char *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    // The last stores lie in the mapping's last page, but past the end of the file.
    for (int at = me; at < SIZE + 8; at += ranks) bytes[at] = 'a' + me;
    MPI_Barrier(node);
    FOR(at, SIZE) EQ(bytes[at], 'a' + at % ranks);
    EQ(lseek(fd, 0, SEEK_END), SIZE);
}

static void links_and_folders(void) {
    char text[20] = "";
    REFUSED(mkdir("/tmp", 0777), EEXIST);
    EQ(mkdir("/tmp/folder", 0777), 0);
    EQ(symlink("/tmp/folder", "/tmp/link"), 0);
    EQ(readlink("/tmp/link", text, sizeof text), 11);
    TEXT(text, "/tmp/folder");
    int fd = open("/tmp/link/file", O_CREAT | O_WRONLY, 0666), folder = open("/tmp/folder", O_RDONLY | O_DIRECTORY);
    REFUSED(open("/tmp/link", O_RDONLY | O_NOFOLLOW), ELOOP);
    REFUSED(open("/tmp/folder", O_WRONLY), EISDIR);
    REFUSED(open("/tmp/link/file/", O_RDONLY), ENOTDIR);
    EQ(fsync(folder), 0);

    TRUE(write(fd, "abc", 3) == 3 && lseek(fd, 0, SEEK_SET) == 0);
    TRUE(fcntl(fd, F_SETFL, O_APPEND) == 0 && write(fd, "d", 1) == 1);
    TRUE(fcntl(fd, F_SETFL, 0) == 0 && pwrite(fd, "A", 1, 0) == 1);
    EQ(read(openat(folder, "file", O_RDONLY), memset(text, 0, sizeof text), sizeof text), 4);
    TEXT(text, "Abcd");

    // They may be different file systems.
    if (rename("/tmp/folder/file", "moved") == 0) EQ(unlink("moved"), 0);
    else EQ(errno, EXDEV);
}

int main(void) {
    begin();
    char name[MPI_MAX_PROCESSOR_NAME];
    int length = GET(MPI_Get_processor_name, name), world_rank = me;
    MPI_Comm_split(WORLD, name[length - 1], 0, &node);
    locate(node);
    RUN(whole_file_locks());
    RUN(record_locks());
    RUN(counting());
    RUN(interleaved_stores());
    if (world_rank == 0) links_and_folders();
    MPI_Comm_free(&node);
    locate(WORLD);
    return end();
}
