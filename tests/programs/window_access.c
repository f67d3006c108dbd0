// Every access, in every kind of epoch and window.
#include "windows.h"

static void put_and_get(int count) {
    int *out = series(count, me * 1000), *back = blank(count);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(out, count, MPI_INT, next, at(next, 0), count, MPI_INT, win);
    MPI_Win_fence(0, win);
    FOR(i, count) EQ(mine[i], previous * 1000 + i);
    MPI_Get_c(back, count, MPI_INT, next, at(next, 0), count, MPI_INT, win);
    MPI_Put(out, count, MPI_INT, MPI_PROC_NULL, 0, count, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    SERIES(back, count, me * 1000);
    free(out);
}

static void derived_types_on_both_sides(void) {
    MPI_Datatype second, third;
    MPI_Type_vector(3, 1, 2, MPI_INT, &second);
    MPI_Type_vector(3, 1, 3, MPI_INT, &third);
    MPI_Type_commit(&second);
    MPI_Type_commit(&third);
    int out[] = {1, -1, 2, -1, 3}, old[7] = {0};
    MPI_Win_fence(0, win);
    MPI_Put_c(out, 1, second, next, at(next, 1), 1, third, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate_c(out, 1, second, next, at(next, 1), 1, third, MPI_PROD, win);
    MPI_Get_accumulate_c(out, 1, second, old, 1, third, next, at(next, 1), 1, third, MPI_SUM, win);
    MPI_Type_free(&second);
    MPI_Type_free(&third);
    MPI_Win_fence(0, win);
    INTS(old, 1, 0, 0, 4, 0, 0, 9);
    INTS(mine, 0, 2, 0, 0, 6, 0, 0, 12, 0);
}

static void post_start_complete_wait(void) {
    MPI_Group origin = group_of(previous), target = group_of(next);
    FOR(round, 4) {
        int value = me + round;
        MPI_Win_post(origin, 0, win);
        if (ranks == 1) EQ(GET(MPI_Win_test, win), 0);
        MPI_Win_start(target, 0, win);
        MPI_Put(&value, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
        EQ(mine[0], previous + round);
    }
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void requests(void) {
    int value = me + 5, old = -1, got = -1;
    MPI_Request request;
    MPI_Win_lock_all(0, win);
    MPI_Rput(&value, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win, &request);
    TRUE(request != MPI_REQUEST_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(next, win);
    MPI_Raccumulate(&value, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, MPI_SUM, win, &request);
    while (!({ int done; MPI_Test(&request, &done, MPI_STATUS_IGNORE); done; })) {}
    MPI_Rget_accumulate(&me, 1, MPI_INT, &old, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, MPI_REPLACE, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQ(old, 2 * value);
    MPI_Win_flush_all(win);
    MPI_Rget_c(&got, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQ(got, me);
    MPI_Get(&old, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win);
    MPI_Win_flush_local_all(win);
    EQ(old, me);
    MPI_Win_unlock_all(win);
}

// All ranks count on rank 0 at once, in four ways.
static void no_update_is_lost(void) {
    enum { ROUNDS = 200, WIDE = 3000, LOCKED = 0, FETCHED, SWAPPED, ADDED };
    int ones[WIDE], seen, old;
    FOR(i, WIDE) ones[i] = 1;
    FOR(round, ROUNDS) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&seen, 1, MPI_INT, 0, at(0, LOCKED), 1, MPI_INT, win);
        MPI_Win_flush_local(0, win);
        seen++;
        MPI_Put(&seen, 1, MPI_INT, 0, at(0, LOCKED), 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    FOR(round, ROUNDS) {
        MPI_Accumulate(ones, WIDE, MPI_INT, 0, at(0, ADDED), WIDE, MPI_INT, MPI_SUM, win);
        MPI_Fetch_and_op(ones, &old, MPI_INT, 0, at(0, FETCHED), MPI_SUM, win);
        MPI_Win_flush(0, win);
        do {
            int more = (seen = old) + 1;
            MPI_Compare_and_swap(&more, &seen, &old, MPI_INT, 0, at(0, SWAPPED), win);
            MPI_Win_flush(0, win);
        } while (old != seen);
    }
    MPI_Win_unlock(0, win);
    MPI_Win_fence(0, win);
    if (me == 0) FOR(i, ADDED + WIDE) EQ(mine[i], ranks * ROUNDS);
}

static void polling(void) {
    MPI_Group origin = group_of(previous), target = group_of(next);
    MPI_Win_post(origin, 0, win);
    MPI_Win_start(target, 0, win);
    MPI_Put(&me, 1, MPI_INT, next, at(next, 1), 1, MPI_INT, win);
    MPI_Win_complete(win);
    while (!GET(MPI_Win_test, win)) {}
    EQ(mine[1], previous);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);

    // A token goes round, and each rank waits for it in its own memory.
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    if (me > 0) while (!mine[0]) MPI_Win_sync(win);
    MPI_Accumulate((int[]){1}, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_flush(next, win);
    while (!mine[0]) MPI_Win_sync(win);
    MPI_Win_unlock_all(win);
}

static void attached_beyond_2_gib(void) {
    open_window(MPI_WIN_FLAVOR_DYNAMIC, 1);
    // The pages in between are never touched.
    int *volatile high = NULL;
    FOR(i, 4) high = malloc(800 << 20);
    MPI_Aint address;
    MPI_Get_address(high, &address);
    TRUE(address > INT32_MAX);
    MPI_Win_attach(win, high, sizeof(int));
    MPI_Win_fence(0, win);
    MPI_Put((int[]){42}, 1, MPI_INT, 0, address, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    EQ(*high, 42);
    close_window();
}

int main(void) {
    begin();
    IN_EACH_FLAVOR(LARGEST, FOR(c, LENGTH(COUNTS)) put_and_get(COUNTS[c]));
    IN_EACH_FLAVOR(9, derived_types_on_both_sides());
    IN_EACH_FLAVOR(1, post_start_complete_wait());
    IN_EACH_FLAVOR(1, requests());
    IN_EACH_FLAVOR(4000, no_update_is_lost());
    IN_EACH_FLAVOR(2, polling());
    if (ranks == 1) attached_beyond_2_gib();
    return end();
}
