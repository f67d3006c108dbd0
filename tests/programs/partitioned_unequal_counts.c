// Sender and receiver may cut a partitioned message differently; a partition that has arrived holds its data, on every restart.
#include "check.h"

enum { TOTAL = 60, CUTS = 6 };
int main(void) {
    begin();
    int data[2][TOTAL], cuts = me == 1 ? 4 : 15, live = me == 0 ? 2 : 1;
    MPI_Request req[2];
    MPI_Status st[2];
    if (me == 0)
        for (int p = 0; p < 2; p++)
            MPI_Psend_init(data[p], CUTS, TOTAL / CUTS, MPI_INT, p + 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &req[p]);
    else
        MPI_Precv_init(data[0], cuts, TOTAL / cuts, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &req[0]);
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < TOTAL; i++) data[0][i] = data[1][i] = -1;
        MPI_Startall(live, req);
        if (me == 0) {
            for (int c = CUTS - 1; c >= 0; c--)
                for (int p = 0; p < 2; p++) {
                    for (int i = c * (TOTAL / CUTS); i < (c + 1) * (TOTAL / CUTS); i++)
                        data[p][i] = 1000 * round + 100 * (p + 1) + i;
                    MPI_Pready(c, req[p]);
                }
        } else {
            for (int c = 0; c < cuts; c++) {
                for (int here = 0; !here;) MPI_Parrived(req[0], c, &here);
                for (int i = c * (TOTAL / cuts); i < (c + 1) * (TOTAL / cuts); i++)
                    EQ(data[0][i], 1000 * round + 100 * me + i);
            }
        }
        MPI_Waitall(live, req, st);
    }
    for (int p = 0; p < live; p++) MPI_Request_free(&req[p]);
    return end();
}
