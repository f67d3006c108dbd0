// With "serve", accepts until a caller sends a number. With "stay", connects and never sends. With a
// module's name, spawns that, and the children connect and send.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    int number = 0, rank;
    MPI_Comm link, self = MPI_COMM_SELF;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && !strcmp(argv[1], "serve")) {
        MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("numbers", MPI_INFO_NULL, port);
        for (puts("open"); !number;) {
            fflush(stdout);
            MPI_Comm_accept(port, MPI_INFO_NULL, 0, self, &link);
            int code = MPI_Recv(&number, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
            printf("%s %d\n", code == MPI_ERR_PROC_ABORTED ? "lost" : "got", number);
            MPI_Comm_disconnect(&link);
        }
    } else if (argc > 1 && strcmp(argv[1], "stay")) {
        MPI_Comm_spawn(argv[1], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE);
    } else {
        MPI_Lookup_name("numbers", MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, self, &link);
        if (argc > 1) puts("connected"), fflush(stdout), sleep(1000);
        MPI_Send(&(int){7}, 1, MPI_INT, 0, 0, link);
        MPI_Comm_disconnect(&link);
    }
    MPI_Finalize();
}
