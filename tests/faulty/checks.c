#include "cases.h"

int main(int argc, char **argv) {
    begin();

    // run: 2 1 --check
    // says: each rank of the cycle sends before it receives
    CASE(both_send_first) {
        MPI_Send(&y, 1, MPI_INT, next, 0, WORLD); // FAULT
        MPI_Recv(&x, 1, MPI_INT, next, 0, WORLD, IGNORE);
    }

    // run: 2 1 --check
    // says: cycle: rank 0 -> 1 -> 0
    CASE(a_broadcast_may_synchronize) {
        if (rank == 1) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, IGNORE); // FAULT
        MPI_Bcast(&y, 1, MPI_INT, 0, WORLD); // FAULT
        if (rank == 0) MPI_Send(&x, 1, MPI_INT, 1, 0, WORLD);
    }

    // run: 2 1 --check
    // says: error: data was sent as MPI_INT and received as MPI_FLOAT
    CASE(other_type) {
        if (rank == 0) MPI_Send(ints, 4, MPI_INT, 1, 0, WORLD); // FAULT
        if (rank == 1) MPI_Recv(reals, 4, MPI_FLOAT, 0, 0, WORLD, IGNORE); // FAULT
    }

    // run: 3 1 --check
    // says: data was sent as MPI_FLOAT and received as MPI_INT
    CASE(other_type_in_a_collective) {
        if (rank < 2) MPI_Gather(&y, 1, MPI_INT, ints, 1, MPI_INT, 0, WORLD); // FAULT
        if (rank == 2) MPI_Gather(&y, 1, MPI_FLOAT, NULL, 0, MPI_INT, 0, WORLD); // FAULT
    }

    // run: 2 1 --check
    // says: the members of MPI_Bcast disagree on the size
    CASE(other_size) {
        if (rank == 0) MPI_Bcast(ints, 1, MPI_INT, 0, WORLD); // FAULT
        if (rank == 1) MPI_Bcast(ints, 2, MPI_INT, 0, WORLD); // FAULT
    }

    // run: 2 1 --check
    // says: a send buffer was changed before its request was completed
    CASE(changed_in_flight) {
        MPI_Isend(&y, 1, MPI_INT, next, 0, WORLD, &request); // FAULT
        y++;
        MPI_Recv(&x, 1, MPI_INT, next, 0, WORLD, IGNORE);
        MPI_Wait(&request, IGNORE); // FAULT
    }

    // run: 2 1 --check
    // says: two receives that are under way have overlapping buffers
    CASE(overlapping_receives) {
        MPI_Irecv(ints, 8, MPI_INT, next, 0, WORLD, &requests[0]); // FAULT
        MPI_Irecv(ints + 7, 8, MPI_INT, next, 1, WORLD, &requests[1]); // FAULT
    }

    // run: 3 1 --check
    // says: filled one buffer with different data
    CASE(one_buffer_for_all_senders) {
        if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        for (int i = 0; rank == 0 && i < 2; i++)
            MPI_Irecv(&x, 1, MPI_INT, i + 1, 0, WORLD, &requests[i]); // FAULT
        if (rank == 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }

    // run: 2 0 --check
    // says: warning: the blocks of a receive buffer overlap
    // warnings: 1
    CASE(overlapping_blocks) {
        int counts[] = {2, 2}, places[] = {0, 1};
        MPI_Allgatherv(more, 2, MPI_INT, ints, counts, places, MPI_INT, WORLD); // FAULT
    }

    // run: 3 1 --check
    // says: accesses in one epoch conflict in bytes 12 to 16 of rank 0's window
    CASE(two_origins_conflict) {
        expose();
        MPI_Win_fence(0, win);
        if (rank == 1) MPI_Put(more, 4, MPI_INT, 0, 0, 4, MPI_INT, win); // FAULT
        if (rank == 2) MPI_Get(more, 4, MPI_INT, 0, 3, 4, MPI_INT, win); // FAULT
        MPI_Win_fence(0, win);
    }

    // run: 3 1 --check
    // says: accesses in one epoch conflict
    CASE(two_origins_conflict_in_one_exposure) {
        MPI_Group all, others;
        expose();
        MPI_Win_get_group(win, &all);
        (rank == 0 ? MPI_Group_excl : MPI_Group_incl)(all, 1, &x, &others);
        if (rank == 0) MPI_Win_post(others, 0, win), MPI_Win_wait(win);
        if (rank > 0) MPI_Win_start(others, 0, win);
        if (rank > 0) MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win); // FAULT
        if (rank > 0) MPI_Win_complete(win);
        MPI_Win_free(&win);
    }

    // run: 2 1 --check
    // says: accesses in one epoch conflict
    CASE(a_get_needs_a_flush_after_a_put) {
        expose();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
        MPI_Put(&y, 1, MPI_INT, next, 0, 1, MPI_INT, win); // FAULT
        MPI_Get(&x, 1, MPI_INT, next, 0, 1, MPI_INT, win); // FAULT
        MPI_Win_unlock(next, win);
    }

    // run: 2 1 --check
    // says: the origin's buffer was changed before a one-sided access was completed
    CASE(origin_changed) {
        expose();
        MPI_Win_fence(0, win);
        MPI_Put(&y, 1, MPI_INT, next, 0, 1, MPI_INT, win); // FAULT
        y++;
        MPI_Win_fence(0, win); // FAULT
    }

    // run: 2 1 --check
    // says: an operation was started and never completed
    CASE(a_request_is_left) {
        if (rank == 0) MPI_Isend(&y, 1, MPI_INT, 1, 0, WORLD, &request); // FAULT
        if (rank == 1) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }

    // run: 2 1 --check
    // says: a message with tag 9 was never received
    CASE(a_message_is_left) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        if (rank == 0) MPI_Bsend(&y, 1, MPI_INT, 1, 9, WORLD); // FAULT
    }

    // run: 3 0 --check
    // says: warning: some handles were never freed
    // says: made a communicator in MPI_Comm_dup
    // says: made a group in MPI_Comm_group
    // warnings: 1
    CASE(leaks) {
        MPI_Comm copy;
        MPI_Group group;
        for (int i = 0; i < 3; i++) MPI_Comm_dup(WORLD, &copy); // FAULT
        MPI_Comm_group(WORLD, &group); // FAULT
        MPI_Comm_free(&copy);
    }

    // run: 2 0 --check
    // never: rmpi-wasm
    CASE(what_is_legal_passes) {
        MPI_Datatype pair = pair_of(MPI_INT, MPI_DOUBLE), two, odd;
        MPI_Type_contiguous(2, pair, &two);
        MPI_Type_vector(4, 1, 2, MPI_INT, &odd);
        MPI_Type_commit(&two), MPI_Type_commit(&odd);
        // Bytes and packed data match anything, and a receive may have room for more.
        MPI_Sendrecv(ints, 16, MPI_BYTE, next, 0, reals, 2, MPI_DOUBLE, next, 0, WORLD, IGNORE);
        MPI_Pack(&y, 1, MPI_INT, more, sizeof more, &x, WORLD);
        MPI_Sendrecv(more, x, MPI_PACKED, next, 0, ints, 1, MPI_INT, next, 0, WORLD, IGNORE);
        MPI_Sendrecv(ints, 1, MPI_INT, next, 0, reals, 1, pair, next, 0, WORLD, IGNORE);
        MPI_Sendrecv(ints, 3, pair, next, 0, reals, 2, two, next, 0, WORLD, IGNORE);
        MPI_Sendrecv(ints, 2, MPI_2INT, next, 0, more, 1, odd, next, 0, WORLD, IGNORE);
        // Interleaved buffers do not overlap.
        for (int i = 0; i < 2; i++) MPI_Irecv(ints + i, 1, odd, next, 0, WORLD, &requests[i]);
        for (int i = 0; i < 2; i++) MPI_Send(more, 4, MPI_INT, next, 0, WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        // A read is complete with its request.
        expose();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
        MPI_Rget(&x, 1, MPI_INT, next, 9, 1, MPI_INT, win, &request);
        MPI_Wait(&request, IGNORE);
        MPI_Put(&x, 1, MPI_INT, next, 9, 1, MPI_INT, win);
        MPI_Win_unlock(next, win);
        // Updates do not conflict with each other.
        MPI_Win_fence(0, win);
        MPI_Accumulate(&y, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
        MPI_Put(more, 1, MPI_INT, 0, 1 + rank, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        MPI_Win_free(&win), MPI_Type_free(&pair), MPI_Type_free(&two), MPI_Type_free(&odd);
    }

    // run: 2 1 --check
    // says: deadlock
    // says: cycle: rank 0 -> 1 -> 0
    CASE(polling_for_what_never_comes) {
        MPI_Irecv(&y, 1, MPI_INT, next, 0, WORLD, &request); // FAULT
        while (!x) MPI_Test(&request, &x, IGNORE); // FAULT
    }

    // run: 2 1 --check
    // says: deadlock
    // says: with tag 5
    CASE(probing_with_sleeps) {
        for (; !x; usleep(100)) {
            MPI_Iprobe(next, 5, WORLD, &x, IGNORE); // FAULT
        }
    }

    // run: 2 0 --check
    // never: rmpi-wasm
    CASE(polling_with_a_way_out) {
        for (int round = 0; !x && round < 20000; round++) MPI_Iprobe(next, 0, WORLD, &x, IGNORE);
        for (double began = MPI_Wtime(); !x && MPI_Wtime() < began + 0.3;) MPI_Iprobe(next, 0, WORLD, &x, IGNORE);
        if (rank == 0) usleep(200000), MPI_Send(&y, 1, MPI_INT, 1, 0, WORLD);
        while (rank == 1 && !x) MPI_Iprobe(0, 0, WORLD, &x, IGNORE);
        if (rank == 1) MPI_Recv(&y, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }

    // run: 2 0 --check
    // says: warning: the request of a receive is freed
    CASE(freed_receive) {
        MPI_Irecv(&x, 1, MPI_INT, next, 0, WORLD, &request); // FAULT
        MPI_Request_free(&request); // FAULT
        MPI_Send(&y, 1, MPI_INT, next, 0, WORLD);
    }

    // run: 2 0 --check
    // says: warning: a lock is used between two fences
    CASE(lock_between_fences) {
        expose();
        MPI_Win_fence(0, win); // FAULT
        MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
        MPI_Put(&y, 1, MPI_INT, next, 0, 1, MPI_INT, win); // FAULT
        MPI_Win_unlock(next, win);
        MPI_Win_fence(0, win), MPI_Win_free(&win);
    }

    MPI_Finalize();
}
