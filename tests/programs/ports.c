// Ports and names inside one job. The even ranks accept, and the odd ones connect.
#include "check.h"

static MPI_Comm side;
static char port[MPI_MAX_PORT_NAME];

static MPI_Info timeout(const char *seconds) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    return info;
}

static int call(const char *name, MPI_Info info, MPI_Comm *link) {
    return (me % 2 ? MPI_Comm_connect : MPI_Comm_accept)(name, info, GET(MPI_Comm_size, side) - 1, side, link);
}

static void open_for_all(void) {
    if (me == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
}

static void names(void) {
    char found[MPI_MAX_PORT_NAME], other[MPI_MAX_PORT_NAME];
    FAILS(MPI_Lookup_name("café au lait", MPI_INFO_NULL, found), MPI_ERR_NAME);
    MPI_Open_port(MPI_INFO_NULL, other);
    TRUE(strcmp(port, other));
    MPI_Barrier(WORLD);
    if (me == 0) EQ(MPI_Publish_name("café au lait", MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    EQ(MPI_Lookup_name("café au lait", MPI_INFO_NULL, found), MPI_SUCCESS);
    TEXT(found, port);
    FAILS(MPI_Publish_name("café au lait", MPI_INFO_NULL, other), MPI_ERR_SERVICE);
    FAILS(MPI_Unpublish_name("café au lait", MPI_INFO_NULL, other), MPI_ERR_SERVICE);
    MPI_Barrier(WORLD);
    if (me == 0) EQ(MPI_Unpublish_name("café au lait", MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    FAILS(MPI_Lookup_name("café au lait", MPI_INFO_NULL, found), MPI_ERR_NAME);
    EQ(MPI_Close_port(other), MPI_SUCCESS);
    FAILS(MPI_Close_port(other), MPI_ERR_PORT);
}

static void meeting(MPI_Info info) {
    MPI_Comm link;
    // As if it had been read from a file.
    char line[MPI_MAX_PORT_NAME + 2];
    sprintf(line, "%s\r\n", port);
    EQ(call(line, info, &link), MPI_SUCCESS);
    EQ(GET(MPI_Comm_remote_size, link), (ranks + me % 2) / 2);
    int sum = -1, want = 0;
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, link);
    FOR(rank, ranks) want += rank % 2 != me % 2 ? rank : 0;
    EQ(sum, want);
    EQ(MPI_Comm_disconnect(&link), MPI_SUCCESS);
    TRUE(link == MPI_COMM_NULL);
}

static void refused(const char *name, MPI_Info info) {
    MPI_Comm link = WORLD;
    FAILS(call(name, info, &link), MPI_ERR_PORT);
    TRUE(link == MPI_COMM_NULL);
}

static void time_out(int parity, const char *seconds) {
    double began = MPI_Wtime();
    if (me % 2 == parity) refused(port, timeout(seconds));
    if (me % 2 == parity && ranks == 2) TRUE(MPI_Wtime() - began > 0.9 * atof(seconds));
}

static void bad_names(void) {
    char wrong[MPI_MAX_PORT_NAME];
    const char *junk[] = {"", "nonsense", "rmpi-1-2", NULL};
    FOR(i, LENGTH(junk)) refused(junk[i], MPI_INFO_NULL);
    // Another job, and another secret.
    int places[] = {5, strlen(port) - 1};
    FOR(i, 2) {
        strcpy(wrong, port)[places[i]] = port[places[i]] == '0' ? '1' : '0';
        refused(wrong, MPI_INFO_NULL);
    }
    MPI_Comm link;
    TRUE(call(port, timeout("soon"), &link) != MPI_SUCCESS);
    FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, ranks, side, &link), MPI_ERR_ROOT);
}

static void closing_fails_those_who_wait(void) {
    if (me % 2) return refused(port, MPI_INFO_NULL);
    for (double began = MPI_Wtime(); MPI_Wtime() < began + 0.1;) {}
    if (me == 0) MPI_Close_port(port);
}

int main(void) {
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, me % 2, me, &side);
    MPI_Comm parent = WORLD;
    MPI_Comm_get_parent(&parent);
    TRUE(parent == MPI_COMM_NULL);
    open_for_all();
    RUN(names());
    RUN(meeting(MPI_INFO_NULL));
    FOR(parity, 2) {
        RUN(time_out(parity, "0"));
        RUN(time_out(parity, "0.6"));
    }
    RUN(meeting(timeout("100")));
    RUN(bad_names());
    RUN(closing_fails_those_who_wait());
    RUN(refused(port, MPI_INFO_NULL));
    MPI_Comm_free(&side);
    return end();
}
