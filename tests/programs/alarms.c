// An alarm interrupts a blocking call, and a job that waits for one is not deadlocked. A rank's
// processor time leaves out its waits and sleeps.
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static MPI_Request wake_up;
static volatile sig_atomic_t alarms;

static void release_next(int signal) {
    alarms++;
    MPI_Isend(NULL, 0, MPI_INT, next, 0, WORLD, &wake_up);
}

// All ranks block until the last one's handler has sent a message.
static void all_block(int microseconds, int uses_request) {
    int is_last = me == ranks - 1;
    MPI_Request request;
    if (is_last) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
    if (uses_request) MPI_Irecv(NULL, 0, MPI_INT, previous, 0, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    else MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (is_last) MPI_Wait(&wake_up, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
}

int main(void) {
    begin();
    signal(SIGALRM, release_next);
    double began = MPI_Wtime();
    clock_t before = clock();
    // Longer than it takes to find a deadlock across nodes.
    RUN(all_block(500000, 0));
    RUN(all_block(1000, 1));
    EQ(alarms, me == ranks - 1 ? 2 : 0);
    double used = (double)(clock() - before) / CLOCKS_PER_SEC;
    if (me == ranks - 1) TRUE(MPI_Wtime() - began - used > 0.1);

    // It runs, and no faster than the wall clock.
    began = MPI_Wtime();
    for (before = clock(); clock() - before < CLOCKS_PER_SEC / 100;) {}
    TRUE(MPI_Wtime() - began > 0.009);

    // One that is still pending does not hold up the job's end.
    alarm(1000);
    return end();
}
