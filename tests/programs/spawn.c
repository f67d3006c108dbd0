// Spawning: arguments, several programs, a merged communicator, grandchildren, and refusals.
#include "check.h"

static char *self;

// Both sides of a spawn run this.
static void work_together(MPI_Comm link, int high) {
    MPI_Comm all, neighbours;
    MPI_Intercomm_merge(link, high, &all);
    locate(all);
    FOR(i, LENGTH(COUNTS)) {
        int count = COUNTS[i], *out = series(count, me), *in = blank(count);
        MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, MPI_ANY_SOURCE, 0, all, MPI_STATUS_IGNORE);
        SERIES(in, count, previous);
        MPI_Bcast(out, count, MPI_INT, ranks - 1, all);
        SERIES(out, count, ranks - 1);
        MPI_Barrier(all);
    }
    int total = 0, mine = me + 1;
    MPI_Win window;
    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, all, &window);
    MPI_Win_fence(0, window);
    FOR(rank, ranks) MPI_Accumulate(&mine, 1, MPI_INT, rank, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    EQ(total, ranks * (ranks + 1) / 2);
    MPI_Win_free(&window);

    // Jobs share no memory.
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    int highest = -1;
    MPI_Allreduce(&high, &highest, 1, MPI_INT, MPI_MAX, neighbours);
    EQ(highest, high);
    MPI_Comm_free(&neighbours);
    MPI_Comm_free(&all);
    locate(WORLD);
}

static void spawn_one(MPI_Comm parents, char *role, int count) {
    MPI_Comm link;
    int root = GET(MPI_Comm_size, parents) - 1, is_root = GET(MPI_Comm_rank, parents) == root, codes[] = {-1, -1, -1, -1};
    char *arguments[] = {role, "é b", "", NULL};
    MPI_Comm_spawn(is_root ? self : NULL, is_root ? arguments : NULL, is_root ? count : -5, MPI_INFO_NULL, root, parents, &link, codes);
    EQ(GET(MPI_Comm_remote_size, link), count);
    FOR(i, 4) EQ(codes[i], i < count ? MPI_SUCCESS : -1);
    work_together(link, 0);
    MPI_Comm_disconnect(&link);
}

static void spawn_several(void) {
    MPI_Comm link;
    char *commands[] = {self, "./spawn"}, *first[] = {"0", NULL}, *second[] = {"1", NULL}, **arguments[] = {first, second};
    int counts[] = {1, 2}, numbers[3];
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm_spawn_multiple(2, commands, arguments, counts, infos, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
    MPI_Allgather(NULL, 0, MPI_INT, numbers, 1, MPI_INT, link);
    INTS(numbers, 0, 1, 1);
    MPI_Comm_disconnect(&link);
}

static void refusals(void) {
    MPI_Comm link = WORLD;
    int codes[] = {0, 0};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Comm_spawn("/bin/sh", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &link, codes), MPI_ERR_SPAWN);
    TRUE(link == MPI_COMM_NULL);
    if (me == 0) FOR(i, 2) FAILS(codes[i], MPI_ERR_SPAWN);
    FAILS(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1000000, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN);
    FAILS(MPI_Comm_spawn(self, MPI_ARGV_NULL, 0, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE), MPI_ERR_ARG);
    FAILS(MPI_Comm_spawn(NULL, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE), MPI_ERR_ARG);
}

static void child(MPI_Comm parent, int argc, char **argv) {
    int *number, found;
    char name[MPI_MAX_OBJECT_NAME];
    EQ(GET(MPI_Comm_get_name, parent, name), 15);
    TEXT(name, "MPI_COMM_PARENT");
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &number, &found);
    if (argc == 2) {
        EQ(*number, atoi(argv[1]));
        MPI_Allgather(number, 1, MPI_INT, NULL, 0, MPI_INT, parent);
    } else {
        EQ(argc, 4);
        TEXT(argv[2], "é b");
        TEXT(argv[3], "");
        work_together(parent, 1);
        if (!strcmp(argv[1], "fertile")) spawn_one(MPI_COMM_SELF, "barren", 1);
    }
    MPI_Comm again;
    MPI_Comm_get_parent(&again);
    TRUE(again == parent);
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&again);
    TRUE(again == MPI_COMM_NULL);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    begin();
    self = argv[0];
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        child(parent, argc, argv);
        MPI_Finalize();
        return failures != 0;
    }
    RUN(spawn_one(WORLD, "barren", 3));
    RUN(spawn_one(WORLD, "fertile", 1));
    RUN(spawn_several());
    RUN(refusals());
    return end();
}
