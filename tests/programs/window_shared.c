// Loads and stores in a shared window, among the ranks that MPI_COMM_TYPE_SHARED groups.
#include "windows.h"

// The odd ranks give nothing.
static int count_of(int rank) { return rank % 2 ? 0 : 20001 + rank; }

static int *part_of(int rank, int count) {
    MPI_Aint size, unit;
    int *base;
    MPI_Win_shared_query_c(win, rank, &size, &unit, &base);
    EQ(size, count * sizeof(int));
    if (count) EQ(unit, sizeof(int));
    return base;
}

static void synchronize(void) {
    MPI_Win_sync(win);
    MPI_Barrier(comm);
    MPI_Win_sync(win);
}

static void loads_and_stores(int apart) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", apart ? "true" : "false");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
    MPI_Win_allocate_shared_c(count_of(me) * sizeof(int), sizeof(int), info, comm, &mine, &win);
    MPI_Info_free(&info);
    int *start = part_of(MPI_PROC_NULL, count_of(0));
    TRUE(part_of(me, count_of(me)) == mine && (uintptr_t)start % 4096 == 0);
    FOR(rank, ranks) {
        int *part = part_of(rank, count_of(rank));
        if (apart) TRUE((uintptr_t)part % 4096 == 0 && !part == !count_of(rank));
        else TRUE(part == start);
        start += count_of(rank);
    }

    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    int *theirs = part_of(next, count_of(next)), got = -1;
    FOR(i, count_of(next)) theirs[i] = next + i;
    synchronize();
    FOR(rank, ranks) {
        int *part = part_of(rank, count_of(rank));
        FOR(i, count_of(rank)) EQ(part[i], rank + i);
    }
    // Accesses reach the same memory.
    MPI_Get(&got, 1, MPI_INT, 0, 1000, 1, MPI_INT, win);
    MPI_Put((int[]){0}, 0, MPI_INT, next, 0, 0, MPI_INT, win);
    MPI_Win_flush(0, win);
    EQ(got, 1000);
    synchronize();
    MPI_Accumulate((int[]){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_flush(0, win);
    synchronize();
    EQ(*part_of(0, count_of(0)), ranks);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void freed_pages_are_private(void) {
    enum { INTS = 1 << 18 };
    MPI_Win_allocate_shared(INTS * sizeof(int), 1, MPI_INFO_NULL, comm, &mine, &win);
    MPI_Win_free(&win);
    int *own = series(INTS / 2, me);
    MPI_Barrier(comm);
    SERIES(own, INTS / 2, me);
}

// All that the manual allows, of several sizes, with some made again in the gaps of others.
static void each_of_many_windows_has_its_own_pages(void) {
    enum { WINDOWS = 2048 };
    static MPI_Win windows[WINDOWS];
    static int *cells[WINDOWS];
    FOR(round, 2) {
        for (int i = 0; i < WINDOWS; i += 1 + 6 * round) {
            if (round) MPI_Win_free(&windows[i]);
            int bytes = me == 0 ? 4 + (i + round) % 3 * 65536 : 0, unit;
            MPI_Aint size;
            MPI_Win_allocate_shared(bytes, 4, MPI_INFO_NULL, comm, &mine, &windows[i]);
            MPI_Win_shared_query(windows[i], 0, &size, &unit, &cells[i]);
            if (me == 0) cells[i][0] = cells[i][size / 4 - 1] = i;
        }
    }
    MPI_Barrier(comm);
    FOR(i, WINDOWS) EQ(cells[i][0], i);
    FOR(i, WINDOWS) MPI_Win_free(&windows[i]);
}

static void only_the_own_part_is_reachable(int unshared) {
    open_window(unshared, 2);
    TRUE(part_of(me, 2) == mine);
    if (ranks > 1) TRUE(part_of(next, 0) == NULL);
    close_window();
}

int main(void) {
    begin();
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    locate(comm);
    FOR(apart, 2) loads_and_stores(apart);
    freed_pages_are_private();
    each_of_many_windows_has_its_own_pages();
    int can_share = ranks == GET(MPI_Comm_size, WORLD);
    MPI_Comm_free(&comm);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Win_allocate_shared(4, 1, MPI_INFO_NULL, WORLD, &mine, &win), can_share ? MPI_SUCCESS : MPI_ERR_RMA_SHARED);
    if (can_share) MPI_Win_free(&win);
    only_the_own_part_is_reachable(MPI_WIN_FLAVOR_CREATE);
    only_the_own_part_is_reachable(MPI_WIN_FLAVOR_ALLOCATE);
    return end();
}
