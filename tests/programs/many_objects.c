// Thousands of attached regions, attributes, Info keys and error codes, each against a plain array.
#include "check.h"

enum { N = 3000 };

static unsigned below(unsigned limit) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % limit;
}

// Region `i` is the one int `cells[i]`. All ranks attach the same ones.
static int cells[N], attached[N];

static void toggle(MPI_Win win, int i) {
    EQ(attached[i] ? MPI_Win_detach(win, cells + i) : MPI_Win_attach(win, cells + i, sizeof(int)), MPI_SUCCESS);
    attached[i] ^= 1;
}

// A get may span regions that touch, and no gap.
static void compare_regions(MPI_Win win) {
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    FOR(i, N - 1) {
        int got[2] = {0}, is_covered = attached[i] && attached[i + 1];
        MPI_Aint address;
        MPI_Get_address(cells + i, &address);
        FAILS(MPI_Get(got, 2, MPI_INT, me, address, 2, MPI_INT, win), is_covered ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
        MPI_Win_flush(me, win);
        if (is_covered) INTS(got, i, i + 1);
        if (attached[i + 1]) FAILS(MPI_Win_attach(win, (char *)(cells + i + 1) - 1, 2), MPI_ERR_RMA_ATTACH);
        if (!attached[i]) FAILS(MPI_Win_detach(win, cells + i), MPI_ERR_RMA_ATTACH);
    }
    MPI_Win_unlock(me, win);
}

static void regions(void) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    FOR(i, N) cells[i] = i;
    FOR(i, N / 2) toggle(win, N / 2 + i), toggle(win, N / 2 - 1 - i);
    compare_regions(win);
    FOR(i, N) if (i % 50 > 1) toggle(win, i);
    compare_regions(win);
    FOR(i, 3 * N) toggle(win, below(N));
    compare_regions(win);
    FOR(i, N) if (attached[i]) toggle(win, i);
    toggle(win, 7), toggle(win, 8);
    compare_regions(win);
    MPI_Win_free(&win);
}

static int deleted[N], deletions;

static int note(MPI_Comm comm, int keyval, void *value, void *state) {
    (void)comm, (void)keyval, (void)state;
    deleted[deletions++ % N] = (long)value;
    return MPI_SUCCESS;
}

// Setting an attribute again makes it the newest, and the newest is deleted first.
static void attributes(void) {
    static int keyvals[N];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    FOR(i, N) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, keyvals + i, NULL);
    FOR(i, N) MPI_Comm_set_attr(comm, keyvals[i], NULL);
    FOR(i, N) MPI_Comm_set_attr(comm, keyvals[i * 7 % N], (void *)(long)i);
    FOR(i, N) MPI_Comm_free_keyval(keyvals + i);
    MPI_Comm_free(&comm);
    EQ(deletions, 2 * N);
    FOR(i, N) EQ(deleted[i], N - 1 - i);
}

// Setting a key again keeps its place.
static void info_keys(void) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY], want[16], value[16];
    MPI_Info_create(&info);
    FOR(i, N) sprintf(key, "%d", i * 7 % N), MPI_Info_set(info, key, "old");
    FOR(i, N) sprintf(key, "%d", i), i % 2 ? MPI_Info_delete(info, key) : MPI_Info_set(info, key, key);
    EQ(GET(MPI_Info_get_nkeys, info), N / 2);
    FOR(i, N / 2) {
        sprintf(want, "%d", 2 * i * 7 % N);
        MPI_Info_get_nthkey(info, i, key);
        TEXT(key, want);
        TRUE(GET(MPI_Info_get_string, info, key, &(int){sizeof value}, value));
        TEXT(value, want);
    }
    MPI_Info_free(&info);
}

static void error_codes(void) {
    static int codes[N];
    int error_class, *last;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Add_error_class(&error_class);
    FOR(i, N) MPI_Add_error_code(i % 2 ? error_class : MPI_ERR_OTHER, codes + i);
    TRUE(GET(MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &last) && *last == error_class);
    FOR(i, N) {
        FAILS(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
        EQ(MPI_Remove_error_code(codes[i]), MPI_SUCCESS);
    }
    EQ(MPI_Remove_error_class(error_class), MPI_SUCCESS);
    TRUE(GET(MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &last) && *last == MPI_ERR_LASTCODE);
}

int main(void) {
    begin();
    regions();
    attributes();
    info_keys();
    error_codes();
    return end();
}
