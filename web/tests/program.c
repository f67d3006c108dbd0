// Does what its first argument names.
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int forever = 1;
static int rank, size;

static void sum(void) {
    int total;
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d\n", total);
}

// Ends only if its sends are buffered.
static void swap(void) {
    if (rank == 0) MPI_Ssend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&size, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD);
    MPI_Recv(&size, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void mistype(void) {
    MPI_Sendrecv(&rank, 1, MPI_INT, rank, 0, &size, 1, MPI_FLOAT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void echo(char **argv) {
    char line[100] = "", text[100] = "";
    fgets(line, sizeof line, stdin);
    fgets(text, sizeof text, fopen("data/é.txt", "r"));
    printf("%s %s %s %s [%s]\n", argv[0], argv[2], getenv("NAME"), text, line);
    fputs("done\n", stderr);
    assert(pwrite(open("out/ranks", O_CREAT | O_WRONLY, 0666), &"01"[rank], 1, rank) == 1);
    if (rank == 0) assert(unlink("old") == 0);
}

// Under a limit of 1 MiB.
static void fill(void) {
    static char block[300 << 10];
    int fd = creat("full", 0666), blocks = 0, files = 0;
    while (write(fd, block, sizeof block) > 0) blocks++;
    assert(errno == ENOSPC && blocks == 3 && ftruncate(fd, 1LL << 40) < 0 && errno == ENOSPC);
    // Its bytes are free only once it is closed too.
    int other = creat("other", 0666);
    assert(unlink("full") == 0 && write(other, block, sizeof block) < 0);
    assert(close(fd) == 0 && write(other, block, sizeof block) > 0 && unlink("other") == 0);
    while (sprintf(block, "%d", files), close(creat(block, 0666)) == 0) files++;
    assert(files > 500 && files < 1024);
    // A listing skips nothing while its files go.
    DIR *folder = opendir(".");
    for (struct dirent *it; (it = readdir(folder));) files -= unlink(it->d_name) == 0;
    assert(files == 0);
}

static void save(int signal) {
    assert(open("/given", O_RDONLY) >= 0 && open("given", O_RDONLY) >= 0 && open("/tmp/given", O_RDONLY) < 0);
    assert(creat("/tmp/private", 0666) >= 0 && creat("tmp/saved", 0666) >= 0);
    forever = 0;
}

static void await_signal(void) {
    signal(SIGTERM, save);
    puts("up");
    while (forever) usleep(1000);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *task = argv[1];
    if (!strcmp(task, "sum")) sum();
    if (!strcmp(task, "swap")) swap();
    if (!strcmp(task, "mistype")) mistype();
    if (!strcmp(task, "echo")) echo(argv);
    if (!strcmp(task, "signal")) await_signal();
    if (!strcmp(task, "fill")) fill();
    if (!strcmp(task, "flood")) for (int line = 0; forever; line++) printf("%d %080d\n", line, 0);
    if (!strcmp(task, "spin") || !strcmp(task, "abort") || !strcmp(task, "crash")) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) puts("spinning");
        if (rank == 0 && *task == 'a') MPI_Abort(MPI_COMM_WORLD, 7);
        if (rank == 0 && *task == 'c') __builtin_trap();
        while (rank % 2 && forever);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
