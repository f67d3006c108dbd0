// A window of ints in each flavour, over the world or, if shared, the ranks that share memory.
#include "check.h"

static const int FLAVORS[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
static MPI_Win win;
static MPI_Comm comm;
static int *mine, flavor;
static MPI_Aint *bases;

// The displacement of a rank's nth int.
static inline MPI_Aint at(int rank, int n) {
    return flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_Aint_add(bases[rank], n * sizeof(int)) : n;
}

// The ints start as zeros. Until `close_window`, `me` and the other globals refer to `comm`.
static inline void open_window(int wanted, int count) {
    MPI_Aint bytes = count * sizeof(int), base;
    flavor = wanted;
    if (flavor == MPI_WIN_FLAVOR_SHARED) MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    else MPI_Comm_dup(WORLD, &comm);
    locate(comm);
    if (flavor == MPI_WIN_FLAVOR_CREATE) MPI_Win_create(mine = blank(count), bytes, sizeof(int), MPI_INFO_NULL, comm, &win);
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, comm, &mine, &win);
    if (flavor == MPI_WIN_FLAVOR_SHARED) MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, comm, &mine, &win);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
        MPI_Win_attach(win, mine = blank(count), bytes);
    }
    memset(mine, 0, bytes);
    MPI_Get_address(mine, &base);
    MPI_Allgather(&base, 1, MPI_AINT, bases = malloc(ranks * sizeof base), 1, MPI_AINT, comm);
}

static inline void close_window(void) {
    EQ(MPI_Win_free(&win), MPI_SUCCESS);
    TRUE(win == MPI_WIN_NULL);
    if (flavor == MPI_WIN_FLAVOR_CREATE || flavor == MPI_WIN_FLAVOR_DYNAMIC) free(mine);
    free(bases);
    MPI_Comm_free(&comm);
    locate(WORLD);
}

#define IN_EACH_FLAVOR(count, test) FOR(f_, LENGTH(FLAVORS)) { open_window(FLAVORS[f_], count); test; close_window(); }

static inline MPI_Group group_of(int rank) {
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    MPI_Group_free(&all);
    return one;
}
