// What programs for Linux take for granted.
#include <errno.h>
#include <setjmp.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static jmp_buf way_back;

static void descend(int depth) {
    volatile char frame[1000];
    frame[0] = depth;
    if (depth == 0) longjmp(way_back, 7);
    descend(frame[0] - 1);
    failures++;
}

static void jumps(void) {
    // Enough of them to fill the stack or the host's memory, if each left anything behind.
    for (volatile int round = 0; round < 20000; round++) {
        int value = setjmp(way_back);
        if (value == 0) descend(3);
        EQ(value, 7);
    }
    if (!sigsetjmp(way_back, 1)) siglongjmp(way_back, 0);
}

static void identity(int early_pid) {
    int pids[64], pid = getpid(), length;
    EQ(pid, early_pid);
    MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, WORLD);
    FOR(rank, ranks) EQ(pids[rank] == pid, rank == me);
    char host[256], processor[MPI_MAX_PROCESSOR_NAME];
    EQ(gethostname(host, sizeof host), 0);
    MPI_Get_processor_name(processor, &length);
    TEXT(host, processor);
    EQ(getpagesize(), sysconf(_SC_PAGESIZE));
}

static void resources(void) {
    clock_t began = clock();
    while (clock() - began < CLOCKS_PER_SEC / 100) {}
    struct rusage usage;
    EQ(getrusage(RUSAGE_SELF, &usage), 0);
    EQ(usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec >= 10000 && usage.ru_maxrss >= 8192, 1);
    struct timespec time;
    EQ(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time), 0);
    struct rlimit stack;
    EQ(getrlimit(RLIMIT_STACK, &stack), 0);
    EQ(stack.rlim_cur, 8 << 20);
    stack.rlim_cur = RLIM_INFINITY;
    EQ(setrlimit(RLIMIT_STACK, &stack) == -1 && errno == EPERM, 1);
}

int main(void) {
    int early_pid = getpid();
    begin();
    jumps();
    identity(early_pid);
    resources();

    EQ(system(NULL), 0);
    EQ(system("true") == -1 && fork() == -1 && errno == ENOSYS && !popen("true", "r"), 1);
    EQ(wait(NULL) == -1 && errno == ECHILD, 1);

    char text[32] = "";
    FILE *file = tmpfile();
    fprintf(file, "%.20Lf", 1 / 3.0L);
    rewind(file);
    TEXT(fgets(text, sizeof text, file), "0.33333333333333333333");
    return end();
}
