// Guests that take all they can get. The first argument picks one.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static volatile int forever = 1;
static char block[1 << 16], *program;
static void *volatile kept;
static int rank;

static void loop(void) { while (forever) {} }

static void doze(void) { while (forever) sleep(1); }

static void hog(void) {
    while ((kept = malloc(1 << 20))) memset(kept, 1, 1 << 20);
}

// No rank alone is past the limit.
static void hogs(void) {
    memset(kept = malloc(40 << 20), 1, 40 << 20);
    doze();
}

static void shared_window(void) {
    for (;;) {
        MPI_Win window;
        char *base;
        MPI_Win_allocate_shared(4 << 20, 1, MPI_INFO_NULL, WORLD, &base, &window);
        memset(base, 1, 4 << 20);
    }
}

static void messages(void) {
    int found;
    while (rank == 0) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (MPI_Request request;; MPI_Request_free(&request)) MPI_Isend(block, 1000, MPI_BYTE, 0, 0, WORLD, &request);
}

static void requests(void) {
    for (MPI_Request request;;) MPI_Irecv(block, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request);
}

static void communicators(void) {
    for (MPI_Comm copy;;) MPI_Comm_dup(WORLD, &copy);
}

static void output(void) {
    for (;;) puts("more");
}

static void endless_line(void) {
    for (;;) write(1, block, sizeof block);
}

static int new_file(void) {
    static int count;
    char name[32];
    sprintf(name, "%d-%d", rank, count++);
    return open(name, O_CREAT | O_WRONLY, 0666);
}

static void files(void) {
    for (;;) close(new_file());
}

static void large_file(void) {
    for (int file = new_file();;) write(file, block, sizeof block);
}

static void large_tmp_file(void) {
    for (int file = creat("/tmp/large", 0666);;) write(file, block, sizeof block);
}

static void removed_file(void) {
    int file = open("hidden", O_CREAT | O_WRONLY, 0666);
    unlink("hidden");
    for (;;) write(file, block, sizeof block);
}

static void file_of_holes(void) { ftruncate(new_file(), 1LL << 40); }

static void quick_file(void) { ftruncate(new_file(), 9 << 20); }

static void nested_folders(void) {
    for (int folder = open(".", O_RDONLY | O_DIRECTORY), below;; close(folder), folder = below) {
        mkdirat(folder, "deeper", 0777);
        below = openat(folder, "deeper", O_RDONLY | O_DIRECTORY);
    }
}

// 1024 to the power of `levels` bytes, which all lie in the same few.
static MPI_Datatype expanding(int levels) {
    MPI_Datatype type = MPI_BYTE;
    for (int level = 0; level < levels; level++) MPI_Type_create_hvector(1024, 1, level == 0 ? 2 : 0, type, &type);
    MPI_Type_commit(&type);
    return type;
}

static void huge_copy(void) { MPI_Sendrecv_replace(block, 3, expanding(3), !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE); }

static void huge_messages(void) {
    for (MPI_Datatype type = expanding(3);;) {
        if (rank == 0) MPI_Send(block, 3, type, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(block, 3, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void petabyte(void) { MPI_Bcast(block, 1, expanding(5), 0, WORLD); }

static void spawn(void) {
    char *args[] = {"spawn", NULL};
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (MPI_Comm child;;) MPI_Comm_spawn(program, args, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
}

static void calls(void) {
    if (forever) calls();
    kept = 0;
}

static void frames(void) {
    char frame[4096];
    kept = frame;
    if (forever) frames();
    kept = frame;
}

int main(int argc, char **argv) {
#define GUEST(name) {#name, name}
    struct { const char *name; void (*run)(void); } guests[] = {
        GUEST(loop), GUEST(doze), GUEST(hog), GUEST(hogs), GUEST(shared_window), GUEST(messages),
        GUEST(requests), GUEST(communicators), GUEST(output), GUEST(endless_line), GUEST(files),
        GUEST(large_file), GUEST(large_tmp_file), GUEST(removed_file), GUEST(file_of_holes), GUEST(quick_file),
        GUEST(nested_folders), GUEST(huge_copy), GUEST(huge_messages), GUEST(petabyte),
        GUEST(spawn), GUEST(calls), GUEST(frames),
    }, *guest = guests;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    program = argv[0];
    while (strcmp(guest->name, argv[1])) guest++;
    guest->run();
    MPI_Finalize();
}
