#include "cases.h"

int main(int argc, char **argv) {
    begin();

    // run: 2 15
    // says: rank 1 failed: MPI_Recv: rank 0 sent 40 bytes, but the receive has room for 20
    CASE(truncated) {
        if (rank == 0) MPI_Send(ints, 10, MPI_INT, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(ints, 5, MPI_INT, 0, 0, WORLD, IGNORE); // FAULT
    }

    // run: 2 134
    // says: rank 1 trapped: out of bounds memory access
    CASE(wild_store) {
        volatile int far = rank * 500000000;
        ((volatile int *)ints)[far] = 1; // FAULT
    }

    // run: 4 0
    // says: warning: data was sent as MPI_INT and received as MPI_DOUBLE
    // warnings: 2
    CASE(other_type_once_for_each_place) {
        for (int i = 0; i < 50; i++) {
            if (rank % 2 == 0) MPI_Send(ints, 4, MPI_INT, next, 0, WORLD);
            if (rank % 2 == 0) MPI_Ssend(ints, 4, MPI_INT, next, 0, WORLD);
            if (rank % 2 == 0) continue;
            MPI_Recv(reals, 4, MPI_DOUBLE, previous, 0, WORLD, IGNORE); // FAULT
            MPI_Irecv(reals, 4, MPI_DOUBLE, previous, 0, WORLD, &request); // FAULT
            MPI_Wait(&request, IGNORE);
        }
    }

    // run: 2 0
    // says: data was sent as one mix of types and received as another
    // warnings: 1
    CASE(fields_in_another_order) {
        if (rank == 0) MPI_Send(reals, 3, pair_of(MPI_INT, MPI_DOUBLE), 1, 0, WORLD);
        if (rank == 1) MPI_Recv(reals, 3, pair_of(MPI_DOUBLE, MPI_INT), 0, 0, WORLD, IGNORE); // FAULT
    }

    // run: 2 1
    // says: error: the members of MPI_Bcast disagree on the root
    // says: rank 0 gave the root 0
    // says: rank 1 gave the root 1
    CASE(everyone_is_the_root) {
        MPI_Bcast(&x, 1, MPI_INT, rank, WORLD); // FAULT
    }

    // run: 2 1
    // says: the members of MPI_Bcast disagree on the root
    CASE(nobody_is_the_root) {
        MPI_Bcast(&x, 1, MPI_INT, next, WORLD); // FAULT
    }

    // run: 2 1
    // says: rank 0 gave MPI_SUM on MPI_INT
    // says: rank 1 gave MPI_MAX on MPI_INT
    CASE(other_op) {
        if (rank == 0) MPI_Reduce(&y, &x, 1, MPI_INT, MPI_SUM, 0, WORLD); // FAULT
        if (rank == 1) MPI_Reduce(&y, &x, 1, MPI_INT, MPI_MAX, 0, WORLD); // FAULT
    }

    // run: 2 1
    // says: disagree on the operation
    // says: rank 1 called MPI_Comm_split
    CASE(other_operation) {
        MPI_Comm made;
        if (rank == 0) MPI_Allgather(&y, 1, MPI_INT, ints, 1, MPI_INT, WORLD); // FAULT
        if (rank == 1) MPI_Comm_split(WORLD, 0, 0, &made); // FAULT
    }

    // run: 2 1
    // says: not all members called MPI_Reduce
    CASE(the_root_skips_a_reduction) {
        if (rank == 1) MPI_Reduce(&y, &x, 1, MPI_INT, MPI_SUM, 0, WORLD); // FAULT
    }

    // run: 2 1
    // says: MPI_Allreduce
    // says: MPI_Iallreduce
    CASE(blocking_meets_nonblocking) {
        if (rank == 0) MPI_Allreduce(&y, &x, 1, MPI_INT, MPI_SUM, WORLD); // FAULT
        if (rank == 1) MPI_Iallreduce(&y, &x, 1, MPI_INT, MPI_SUM, WORLD, &request); // FAULT
        if (rank == 1) MPI_Wait(&request, IGNORE);
    }

    // run: 2 3
    // says: rank 1 exited with status 3
    CASE(failing_exit) {
        if (rank == 1) exit(3); // FAULT
    }

    MPI_Finalize();
}
