// A non-commutative operation is applied in ascending rank order, whatever the root, blocking or not, in place or not.
#include "check.h"

static void append_digits(void *left, void *right, int *n, MPI_Datatype *type) {
    int *a = left, *b = right;
    (void)type;
    for (int i = 0; i < *n; i++) {
        int shift = 1;
        while (shift <= b[i]) shift *= 10;
        b[i] += a[i] * shift;
    }
}
int main(void) {
    begin();
    const int prefix[5] = {1, 12, 123, 1234, 12345};
    int digit = me + 1;
    MPI_Op op;
    MPI_Request req;
    MPI_Op_create(append_digits, 0, &op);
    for (int root = 0; root < 5; root++) {
        int plain = 0, started = 0, in_place = digit;
        MPI_Reduce(&digit, &plain, 1, MPI_INT, op, root, MPI_COMM_WORLD);
        MPI_Reduce(me == root ? MPI_IN_PLACE : &digit, &in_place, 1, MPI_INT, op, root, MPI_COMM_WORLD);
        MPI_Ireduce(&digit, &started, 1, MPI_INT, op, root, MPI_COMM_WORLD, &req);
        MPI_Wait(&req, MPI_STATUS_IGNORE);
        if (me != root) continue;
        EQ(plain, 12345);
        EQ(in_place, 12345);
        EQ(started, 12345);
    }
    int all = 0, scan = 0, exscan = 0;
    MPI_Allreduce(&digit, &all, 1, MPI_INT, op, MPI_COMM_WORLD);
    MPI_Scan(&digit, &scan, 1, MPI_INT, op, MPI_COMM_WORLD);
    MPI_Exscan(&digit, &exscan, 1, MPI_INT, op, MPI_COMM_WORLD);
    EQ(all, 12345);
    EQ(scan, prefix[me]);
    if (me > 0) EQ(exscan, prefix[me - 1]);
    MPI_Op_free(&op);
    return end();
}
