// One-sided operations, on every rank at once.
#include "harness.h"

static MPI_Win window;
static double *exposed;
static int next;

static void open_window(void) {
    // Two halves, so that a rank can read one round's data while the next round's arrives.
    MPI_Win_allocate(2 * count * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    next = (rank + 1) % size;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    for (int i = 0; i < 2 * count; i++) exposed[i] = rank + i;
    MPI_Win_unlock(rank, window);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void close_window(void) { MPI_Win_free(&window); }

static void open_with_fence(void) {
    open_window();
    MPI_Win_fence(0, window);
}

static void put_fence(long round) {
    int half = round % 2 * count;
    stamp(out, round);
    MPI_Put(out, count, MPI_DOUBLE, next, half, count, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    require(exposed[half] == round && exposed[half + count - 1] == round);
}

static void locked_get(long round) {
    int half = round % 2 * count;
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    MPI_Get(in, count, MPI_DOUBLE, next, half, count, MPI_DOUBLE, window);
    MPI_Win_unlock(next, window);
    require(in[0] == next + half && in[count - 1] == next + half + count - 1);
}

static long added;

static void open_locked(void) {
    open_window();
    MPI_Win_lock_all(0, window);
}

// All ranks draw from one counter.
static void fetch_and_op(long round) {
    static double last = -1;
    double one = 1, drawn;
    (void)round;
    MPI_Fetch_and_op(&one, &drawn, MPI_DOUBLE, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
    require(drawn > last);
    last = drawn;
    added++;
}

static void check_counter(void) {
    double total;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Fetch_and_op(NULL, &total, MPI_DOUBLE, 0, 0, MPI_NO_OP, window);
    MPI_Win_unlock_all(window);
    require(total == (double)added * size);
    close_window();
}

const struct operation operations[] = {
    {"put-fence", put_fence, close_window, open_with_fence},
    {"locked-get", locked_get, close_window, open_window},
    {"fetch-and-op", fetch_and_op, check_counter, open_locked},
    {0},
};
