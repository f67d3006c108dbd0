// The survivors spawn a replacement for a rank that has failed, and then survive the replacement too.
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

static MPI_Comm without_failed(MPI_Comm comm) {
    MPI_Comm survivors;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    FAILS(MPI_Barrier(comm), MPIX_ERR_PROC_FAILED);
    EQ(MPIX_Comm_shrink(comm, &survivors), MPI_SUCCESS);
    return survivors;
}

int main(int argc, char **argv) {
    begin();
    MPI_Comm link, all, team;
    MPI_Comm_get_parent(&link);
    int is_replacement = link != MPI_COMM_NULL, size = ranks;
    if (!is_replacement) {
        // A port goes with the rank that has opened it, whether the call comes before that or after.
        char port[MPI_MAX_PORT_NAME];
        if (me == 0) MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
        MPIX_Comm_agree(WORLD, &(int){1});
        if (me == 0) raise(SIGKILL);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        TRUE(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &(MPI_Comm){0}) != MPI_SUCCESS);
        team = without_failed(WORLD);
        EQ(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, team, &link, MPI_ERRCODES_IGNORE), MPI_SUCCESS);
        MPI_Comm_free(&team);
    }
    MPI_Intercomm_merge(link, is_replacement, &all);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    int sum = 0;
    EQ(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, all), MPI_SUCCESS);
    MPIX_Comm_agree(all, &(int){1});
    if (is_replacement) raise(SIGKILL);
    EQ(sum, size);

    team = without_failed(all);
    locate(team);
    EQ(ranks, size - 1);
    MPI_Comm_free(&team);
    MPI_Comm_free(&all);
    MPI_Comm_free(&link);
    return end();
}
