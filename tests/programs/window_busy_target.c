// Rank 0 computes, and calls nothing, until all others' locked accesses to its own array are over.
#include "check.h"

enum { CONSTANT, ARRIVED, SWAPPED, PUT };
static volatile int memory[PUT + 64] = {[CONSTANT] = 42};
static volatile unsigned work;

int main(void) {
    begin();
    MPI_Win win;
    MPI_Win_create((void *)memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    if (me == 0) {
        while (memory[ARRIVED] < ranks - 1) work = work * 3 + 1;
        for (int rank = 1; rank < ranks; rank++) EQ(memory[PUT + rank], rank);
        TRUE(memory[SWAPPED] > 0 && memory[SWAPPED] < ranks);
    } else {
        int got = 0, old = -1, zero = 0, one = 1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(&me, 1, MPI_INT, 0, PUT + me, 1, MPI_INT, win);
        MPI_Get(&got, 1, MPI_INT, 0, CONSTANT, 1, MPI_INT, win);
        MPI_Compare_and_swap(&me, &zero, &old, MPI_INT, 0, SWAPPED, win);
        MPI_Win_unlock(0, win);
        TRUE(got == 42 && old >= 0 && old < ranks && old != me);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, ARRIVED, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    return end();
}
