// The programs of system.rs, in one module. The first argument picks one.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank;
static volatile sig_atomic_t caught;

static void up(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) puts("up");
}

static void note(int signal) { caught = signal; }

static void answer(int signal) { puts(signal == SIGUSR1 ? "u1" : "te"); }

static void give_up(int signal) { printf("%ld\n", (long)clock()), MPI_Abort(WORLD, 7); }

// Only the last rank handles the signal, and all of them then save their state.
static int save(int size) {
    if (rank == size - 1) signal(SIGTERM, note), signal(SIGINT, note);
    up();
    for (int signal = 0; !signal; usleep(1000)) {
        signal = caught;
        MPI_Bcast(&signal, 1, MPI_INT, size - 1, WORLD);
        if (signal) printf("saved after %d\n", signal);
    }
    return 3;
}

// Rank 1 blocks in MPI for good, and rank 0 keeps that from being a deadlock.
static void block(void) {
    if (rank == 1) signal(SIGTERM, answer), signal(SIGUSR1, answer);
    close(creat("/tmp/file", 0666));
    up();
    if (rank == 0) sleep(1000);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void print_files(char **paths) {
    char line[100];
    for (; *paths; paths++) {
        FILE *file = fopen(*paths, "r");
        puts(file ? fgets(line, sizeof line, file) : strerror(errno));
    }
}

// Rank 0 computes before any rank has read its clock.
static void compute(void) {
    for (double began = MPI_Wtime(); rank == 0 && MPI_Wtime() - began < 0.5;) {}
    MPI_Barrier(WORLD);
    long own = clock(), first = own;
    MPI_Bcast(&first, 1, MPI_LONG, 0, WORLD);
    assert(rank == 0 || own < first);
}

int main(int argc, char **argv) {
    int size, status = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
#define CASE(name) if (strcmp(argv[1], name) == 0)
    CASE("save") status = save(size);
    CASE("block") block();
    CASE("read") print_files(argv + 2);
    CASE("compute") compute();
    CASE("where") puts(getcwd(NULL, 0));
    CASE("write") assert(write(creat(argv[2], 0666), "new", 3) == 3);
    CASE("link") puts(symlink(argv[2], "made") ? strerror(errno) : "made"), print_files((char *[]){"made", NULL});
    CASE("move") close(creat("/tmp/file", 0666)), puts(rename("/tmp/file", "file") == 0 ? "moved" : errno == EXDEV ? "EXDEV" : strerror(errno));
    CASE("abort") close(creat("/tmp/file", 0666)), abort();
    CASE("deadlock") signal(SIGTERM, note), MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CASE("watchdog") {
        if (rank == 1) signal(SIGALRM, give_up), alarm(1000);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CASE("hold") assert(flock(open("lock", O_RDONLY), LOCK_EX) == 0 && lockf(open("lock", O_RDWR), F_LOCK, 0) == 0), up(), getchar();
    CASE("try") printf("%d %d\n", flock(open("lock", O_RDONLY), LOCK_SH | LOCK_NB), lockf(open("lock", O_RDWR), F_TLOCK, 1));
    // No rank unlocks, so each gets the locks only when another has ended.
    CASE("end") {
        MPI_Finalize();
        return flock(open("/tmp/lock", O_CREAT, 0666), LOCK_EX) || lockf(open("/tmp/lock", O_RDWR), F_LOCK, 0);
    }
    MPI_Finalize();
    return status;
}
