#include "cases.h"

int main(int argc, char **argv) {
    begin();

    // run: 2 1
    // says: ranks 0, 1 wait in MPI_Recv for a message from the other rank with tag 4
    // says: cycle: rank 0 -> 1 -> 0
    // says: each rank of the cycle receives before it sends
    CASE(both_receive_first) {
        MPI_Recv(&x, 1, MPI_INT, next, 4, WORLD, IGNORE); // FAULT
        MPI_Send(&y, 1, MPI_INT, next, 4, WORLD);
    }

    // run: 4 1
    CASE(like_calls_in_two_branches) {
        if (rank % 2 == 0) {
            MPI_Recv(&x, 1, MPI_INT, rank + 1, 0, WORLD, IGNORE); // FAULT
            MPI_Send(&y, 1, MPI_INT, rank + 1, 0, WORLD);
        } else {
            MPI_Recv(&x, 1, MPI_INT, rank - 1, 0, WORLD, IGNORE); // FAULT
            MPI_Send(&y, 1, MPI_INT, rank - 1, 0, WORLD);
        }
    }

    // run: 12 1
    // says: ranks 0-11 wait in MPI_Ssend for the next rank to receive a message with tag 0
    // says: cycle: rank 0 -> 1 -> 2 -> 3 -> ... -> 9 -> 10 -> 11 -> 0
    // says: sends before it receives
    CASE(a_ring_sends_first) {
        MPI_Ssend(&y, 1, MPI_INT, next, 0, WORLD); // FAULT
        MPI_Recv(&x, 1, MPI_INT, previous, 0, WORLD, IGNORE);
    }

    // run: 2 1
    // says: rank 1 waits in MPI_Wait for a message from rank 0 with tag 2
    // says: rank 1 waits for tag 2, but the message that rank 0 sent it has tag 1
    // never: cycle
    CASE(another_tag) {
        if (rank == 0) MPI_Send(&y, 1, MPI_INT, 1, 1, WORLD);
        if (rank == 1) MPI_Irecv(&x, 1, MPI_INT, 0, 2, WORLD, &request); // FAULT
        if (rank == 1) MPI_Wait(&request, IGNORE); // FAULT
    }

    // run: 3 1
    // says: rank 0 waits in MPI_Probe for a message from rank 1
    // says: the message that it has got is from rank 2
    CASE(another_source) {
        if (rank == 2) MPI_Send(&y, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0) MPI_Probe(1, 0, WORLD, IGNORE); // FAULT
    }

    // run: 2 1
    // says: a message that rank 1 sent on another communicator
    CASE(another_communicator) {
        MPI_Comm reversed;
        MPI_Comm_split(WORLD, 0, -rank, &reversed);
        if (rank == 1) MPI_Send(&y, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0) MPI_Recv(&x, 1, MPI_INT, 0, 0, reversed, IGNORE); // FAULT
    }

    // run: 3 1
    // says: rank 0 waits in MPI_Sendrecv for a message from rank 2
    // says: rank 2 has already reached MPI_Finalize
    CASE(the_sender_has_finished) {
        if (rank == 0) MPI_Sendrecv(&y, 1, MPI_INT, 1, 0, &x, 1, MPI_INT, 2, 0, WORLD, IGNORE); // FAULT
    }

    // run: 3 1
    // says: ranks 0, 1 wait in MPI_Allreduce for rank 2
    // says: rank 2 exited without calling MPI_Finalize
    CASE(a_rank_returns_early) {
        if (rank == 2) return 0;
        MPI_Allreduce(&y, &x, 1, MPI_INT, MPI_SUM, WORLD); // FAULT
    }

    // run: 6 1
    // says: ranks 1, 3 wait in MPI_Barrier for rank 5
    // says: only some members called MPI_Barrier: rank 5 did not, and rank 5 is in MPI_Finalize
    CASE(a_member_skips_a_barrier) {
        MPI_Comm half;
        MPI_Comm_split(WORLD, rank % 2, 0, &half);
        if (rank < 5) MPI_Barrier(half); // FAULT
    }

    // run: 3 1
    // says: rank 0 waits in MPI_Recv for a message from any rank with any tag
    // says: rank 0 receives more messages than were sent
    CASE(one_receive_too_many) {
        if (rank > 0) MPI_Send(&y, 1, MPI_INT, 0, rank, WORLD);
        for (int i = 0; rank == 0 && i < size; i++)
            MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); // FAULT
    }

    // run: 2 1
    // says: rank 1 waits in MPI_Win_lock for the lock on the window of rank 0
    // says: rank 0 has not unlocked the window of rank 0
    // says: cycle: rank 0 -> 1 -> 0
    CASE(a_lock_is_held_over_a_barrier) {
        expose();
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Barrier(WORLD);
        if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); // FAULT
        MPI_Barrier(WORLD); // FAULT
    }

    // run: 2 0
    // never: rmpi-wasm
    CASE(a_slow_rank_is_no_deadlock) {
        if (rank == 0) usleep(300000);
        for (double end = MPI_Wtime() + 0.3; rank == 0 && MPI_Wtime() < end;) {}
        MPI_Barrier(WORLD);
    }

    // run: 6 1
    // says: cycle: rank 0 -> 1 -> 0
    // says: cycle: rank 2 -> 3 -> 2
    // says: more cycles: 4 -> 5 -> 4
    CASE(three_cycles) {
        MPI_Recv(&x, 1, MPI_INT, rank ^ 1, 0, WORLD, IGNORE); // FAULT
    }

    MPI_Finalize();
}
