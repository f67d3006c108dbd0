// Every kind of receive from MPI_PROC_NULL completes, keeps the buffer, and reports MPI_PROC_NULL, MPI_ANY_TAG and count 0.
#include "check.h"

int main(void) {
    begin();
    enum { RECV, IRECV, PERSISTENT, SENDRECV, PROBE, MRECV, KINDS };
    MPI_Status st[KINDS];
    MPI_Request req;
    MPI_Message msg;
    int cell = 77, other = 5;
    memset(st, 0x11, sizeof st);
    MPI_Recv(&cell, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &st[RECV]);
    MPI_Irecv(&cell, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &req);
    MPI_Waitall(1, &req, &st[IRECV]);
    MPI_Recv_init(&cell, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &req);
    MPI_Start(&req);
    MPI_Wait(&req, &st[PERSISTENT]);
    MPI_Request_free(&req);
    MPI_Sendrecv(&other, 1, MPI_INT, MPI_PROC_NULL, 3, &cell, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &st[SENDRECV]);
    MPI_Mprobe(MPI_PROC_NULL, 3, MPI_COMM_WORLD, &msg, &st[PROBE]);
    EQ(msg == MPI_MESSAGE_NO_PROC, 1);
    MPI_Mrecv(&cell, 1, MPI_INT, &msg, &st[MRECV]);
    EQ(cell, 77);
    for (int k = 0; k < KINDS; k++) {
        int count = -1, before = failures;
        MPI_Get_count(&st[k], MPI_INT, &count);
        EQ(st[k].MPI_SOURCE, MPI_PROC_NULL);
        EQ(st[k].MPI_TAG, MPI_ANY_TAG);
        EQ(count, 0);
        if (failures != before) printf("  (in kind %d)\n", k);
    }
    return end();
}
