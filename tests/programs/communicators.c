// Groups, the communicator constructors, and intercommunicators with their collectives.
#include "forms.h"

static MPI_Group world;

// Checks the world's rank of each member `i`, and frees the group.
#define MEMBERS(group, count, rank_of_i) do { \
    EQ(GET(MPI_Group_size, group), count); \
    FOR(i, count) EQ(GET(MPI_Group_translate_ranks, group, 1, &i, world), rank_of_i); \
    MPI_Group_free(&group); \
} while (0)

// The same for a communicator, through a collective on it.
#define HOLDS(comm, count, rank_of_i) do { \
    int all[ranks]; \
    EQ(GET(MPI_Comm_size, comm), count); \
    MPI_Allgather(&me, 1, MPI_INT, all, 1, MPI_INT, comm); \
    FOR(i, count) EQ(all[i], rank_of_i); \
    EQ(all[GET(MPI_Comm_rank, comm)], me); \
    MPI_Comm_free(&comm); \
    TRUE(comm == MPI_COMM_NULL); \
} while (0)

static void groups(void) {
    MPI_Group evens, odds, reversed, g;
    int every_other[][3] = {{0, ranks - 1, 2}}, backwards[][3] = {{ranks - 1, 0, -1}}, last = ranks - 1, half = (ranks + 1) / 2;
    MPI_Group_range_incl(world, 1, every_other, &evens);
    MPI_Group_range_excl(world, 1, every_other, &odds);
    MPI_Group_range_incl(world, 1, backwards, &reversed);
    EQ(GET(MPI_Group_rank, evens), me % 2 ? MPI_UNDEFINED : me / 2);
    EQ(GET(MPI_Group_compare, world, reversed), ranks > 1 ? MPI_SIMILAR : MPI_IDENT);
    EQ(GET(MPI_Group_compare, evens, odds), MPI_UNEQUAL);
    EQ(GET(MPI_Group_translate_ranks, world, 1, (int[]){0}, odds), MPI_UNDEFINED);
    EQ(GET(MPI_Group_translate_ranks, world, 1, (int[]){MPI_PROC_NULL}, evens), MPI_PROC_NULL);
    MPI_Group_union(evens, world, &g);
    MEMBERS(g, ranks, i < half ? 2 * i : 2 * (i - half) + 1);
    MPI_Group_intersection(reversed, evens, &g);
    MEMBERS(g, half, 2 * (half - 1 - i));
    MPI_Group_difference(world, evens, &g);
    MEMBERS(g, ranks / 2, 2 * i + 1);
    MPI_Group_incl(world, 1, &last, &g);
    MEMBERS(g, 1, last);
    MPI_Group_excl(reversed, 1, &last, &g);
    MEMBERS(g, last, last - i);
    MPI_Group_intersection(evens, odds, &g);
    EQ(GET(MPI_Group_compare, g, MPI_GROUP_EMPTY), MPI_IDENT);

    MPI_Comm comm;
    MPI_Comm_create(WORLD, evens, &comm);
    if (me % 2) TRUE(comm == MPI_COMM_NULL);
    else HOLDS(comm, half, 2 * i);
    if (me % 2) {
        MPI_Comm_create_group(WORLD, odds, 5, &comm);
        HOLDS(comm, ranks / 2, 2 * i + 1);
    }
    MPI_Group_free(&evens), MPI_Group_free(&odds), MPI_Group_free(&reversed);
}

static void constructors(void) {
    MPI_Comm comm, other;
    MPI_Request requests[2];
    int got, one = 1, two = 2;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_idup(comm, &other, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    TRUE(GET(MPI_Comm_compare, comm, comm) == MPI_IDENT && GET(MPI_Comm_compare, other, WORLD) == MPI_CONGRUENT);
    // Each has its own messages.
    MPI_Isend(&one, 1, MPI_INT, next, 0, comm, &requests[0]);
    MPI_Isend(&two, 1, MPI_INT, next, 0, other, &requests[1]);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, other, MPI_STATUS_IGNORE);
    EQ(got, 2);
    MPI_Waitall(1, &requests[1], MPI_STATUSES_IGNORE);
    // A pending operation outlives its communicator.
    MPI_Irecv(&got, 1, MPI_INT, previous, 0, comm, &requests[1]);
    MPI_Comm_free(&comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EQ(got, 1);
    HOLDS(other, ranks, i);

    int count = (ranks + 2 - me % 3) / 3;
    MPI_Comm_split(WORLD, me % 3, -me, &comm);
    HOLDS(comm, count, me % 3 + 3 * (count - 1 - i));
    MPI_Comm_split(WORLD, me == 0 ? MPI_UNDEFINED : 7, 0, &comm);
    if (me == 0) TRUE(comm == MPI_COMM_NULL);
    else HOLDS(comm, ranks - 1, i + 1);

    // Who shares memory depends on the transport; the members keep the order of their keys.
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL, &comm);
    MPI_Scan(&me, &got, 1, MPI_INT, MPI_MIN, comm);
    EQ(got, me);
    MPI_Comm_free(&comm);
    MPI_Comm_split_type(WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    TRUE(comm == MPI_COMM_NULL);
    FOR(i, 500) MPI_Comm_dup(WORLD, &comm), MPI_Comm_free(&comm);
}

// The only hardware that ranks are split by is the memory of their node.
static void hardware(void) {
    MPI_Comm node, found, named;
    MPI_Info info;
    char type[64] = "";
    int length = sizeof type;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int is_part = GET(MPI_Comm_size, node) < ranks;
    MPI_Info_create(&info);
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_ENV, info};
    FOR(i, LENGTH(infos)) {
        MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, infos[i], &found);
        if (!is_part) TRUE(found == MPI_COMM_NULL);
        else EQ(GET(MPI_Comm_compare, found, node), MPI_CONGRUENT), MPI_Comm_free(&found);
    }
    EQ(GET(MPI_Info_get_string, info, "mpi_hw_resource_type", &length, type), is_part);
    TEXT(type, is_part ? "mpi_shared_memory" : "");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &named);
    if (!is_part) TRUE(named == MPI_COMM_NULL);
    else EQ(GET(MPI_Comm_compare, named, node), MPI_CONGRUENT), MPI_Comm_free(&named);
    MPI_Info_free(&info);
    MPI_Comm_free(&node);
}

// Between the even ranks and the odd ones.
static void across(MPI_Comm inter, int count) {
    int odd = me % 2, theirs = GET(MPI_Comm_remote_size, inter), place = me / 2;
    int root = odd ? 0 : place == 0 ? MPI_ROOT : MPI_PROC_NULL, sum = theirs * (theirs - 1) + theirs * !odd;
    int *out = series(count, me), *in = blank(count), *all = blank(theirs * count);
    CALL(Bcast, bcast, odd ? in : out, count, MPI_INT, root, inter);
    if (odd) FOR(i, count) EQ(in[i], i);
    CALL(Reduce, reduce, out, in, count, MPI_INT, MPI_SUM, root, inter);
    if (me == 0) FOR(i, count) EQ(in[i], sum + theirs * i);
    CALL(Allreduce, allreduce, out, in, count, MPI_INT, MPI_SUM, inter);
    FOR(i, count) EQ(in[i], sum + theirs * i);
    CALL(Gather, gather, out, count, MPI_INT, all, count, MPI_INT, root, inter);
    CALL(Scatter, scatter, all, count, MPI_INT, in, count, MPI_INT, root, inter);
    if (odd) FOR(i, count) EQ(in[i], me + i);

    ARRAYS(counts, MPI_Count, theirs, count);
    ARRAYS(places, MPI_Aint, theirs, (theirs - 1 - peer) * count);
    int *back = blank(theirs * count);
    CALL(Allgatherv, allgatherv, out, count, MPI_INT, all, BY_WIDTH(counts), BY_WIDTH(places), MPI_INT, inter);
    FOR(peer, theirs) FOR(i, count) EQ(all[places[peer] + i], 2 * peer + !odd + i);
    CALL(Alltoallv, alltoallv, all, BY_WIDTH(counts), BY_WIDTH(places), MPI_INT, back, BY_WIDTH(counts), BY_WIDTH(places), MPI_INT, inter);
    FOR(peer, theirs) FOR(i, count) EQ(back[peer * count + i], me + i);
    THREE_FORMS(Barrier, barrier, , inter);
    free(out), free(in), free(all), free(back);
}

static void intercommunicators(void) {
    MPI_Comm local, inter, copy, merged;
    MPI_Group remote;
    MPI_Status status;
    int odd = me % 2, odds = ranks / 2, theirs = odd ? ranks - odds : odds, got;
    MPI_Comm_split(WORLD, odd, me, &local);
    MPI_Intercomm_create(local, 0, WORLD, !odd, 3, &inter);
    TRUE(GET(MPI_Comm_test_inter, inter) && !GET(MPI_Comm_test_inter, local));
    TRUE(GET(MPI_Comm_rank, inter) == me / 2 && GET(MPI_Comm_remote_size, inter) == theirs);
    MPI_Comm_remote_group(inter, &remote);
    MEMBERS(remote, theirs, 2 * i + !odd);
    MPI_Comm_dup(inter, &copy);
    if (me / 2 < theirs) {
        MPI_Sendrecv(&me, 1, MPI_INT, me / 2, 1, &got, 1, MPI_INT, MPI_ANY_SOURCE, 1, copy, &status);
        TRUE(got == (me ^ 1) && status.MPI_SOURCE == me / 2);
    }
    MPI_Comm_free(&copy);
    for (form = 0; form < FORMS; form++) across(inter, COUNTS[(form + 4) % LENGTH(COUNTS)]);

    MPI_Comm_split(inter, me / 2, 0, &copy);
    if (me / 2 >= theirs) TRUE(copy == MPI_COMM_NULL);
    else EQ(GET(MPI_Comm_remote_size, copy), 1), MPI_Comm_free(&copy);
    MPI_Intercomm_merge(inter, !odd, &merged);
    HOLDS(merged, ranks, i < odds ? 2 * i + 1 : 2 * (i - odds));
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
}

int main(void) {
    begin();
    MPI_Comm_group(WORLD, &world);
    groups();
    constructors();
    hardware();
    if (ranks > 1) intercommunicators();
    MPI_Group_free(&world);
    return end();
}
