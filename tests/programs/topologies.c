// Cartesian grids, graphs and distributed graphs, with the neighbourhood collectives.
#include "forms.h"

static void balance(void) {
    int a[2] = {0}, b[3] = {0}, c[3] = {0, 3, 0}, d[2] = {0};
    MPI_Dims_create(72, 2, a);
    MPI_Dims_create(120, 3, b);
    MPI_Dims_create(24, 3, c);
    MPI_Dims_create(7, 2, d);
    INTS(a, 9, 8);
    INTS(b, 6, 5, 4);
    INTS(c, 4, 3, 2);
    INTS(d, 7, 1);
}

// Each rank sends its own number to `out` neighbours, and hears from the `in` ones in `sources`.
static void neighbours(MPI_Comm comm, int in, const int *sources, int out) {
    for (form = 0; form < FORMS; form++) FOR(operation, 5) {
        int count = COUNTS[(form + operation) % LENGTH(COUNTS)], most = in > out ? in : out;
        int *sent = blank(most * count + count), *got = calloc(in * count + 1, sizeof *got);
        FOR(peer, most + 1) FOR(i, count) sent[peer * count + i] = me + i + 1;
        ARRAYS(counts, MPI_Count, most, count);
        ARRAYS(places, MPI_Aint, most, peer * count);
        MPI_Aint bytes[most + 1];
        MPI_Datatype types[most + 1];
        FOR(peer, most) bytes[peer] = places[peer] * sizeof(int), types[peer] = MPI_INT;
        void *each = BY_WIDTH(counts), *at = BY_WIDTH(places);
        if (operation == 0) CALL(Neighbor_allgather, neighbor_allgather, sent, count, MPI_INT, got, count, MPI_INT, comm);
        if (operation == 1) CALL(Neighbor_allgatherv, neighbor_allgatherv, sent, count, MPI_INT, got, each, at, MPI_INT, comm);
        if (operation == 2) CALL(Neighbor_alltoall, neighbor_alltoall, sent, count, MPI_INT, got, count, MPI_INT, comm);
        if (operation == 3) CALL(Neighbor_alltoallv, neighbor_alltoallv, sent, each, at, MPI_INT, got, each, at, MPI_INT, comm);
        if (operation == 4) CALL(Neighbor_alltoallw, neighbor_alltoallw, sent, each, bytes, types, got, each, bytes, types, comm);
        FOR(peer, in) FOR(i, count) EQ(got[peer * count + i], sources[peer] == MPI_PROC_NULL ? 0 : sources[peer] + i + 1);
        free(sent), free(got);
    }
}

static void cartesian(void) {
    int dims[2] = {0}, periods[] = {1, 0}, got_dims[2], got_periods[2], place[2], around[4];
    MPI_Comm grid, row, copy;
    MPI_Dims_create(ranks, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &copy);
    MPI_Comm_dup(copy, &grid);
    MPI_Comm_free(&copy);
    int width = dims[1], y = me / width, x = me % width;
    TRUE(GET(MPI_Topo_test, grid) == MPI_CART && GET(MPI_Cartdim_get, grid) == 2);
    MPI_Cart_get(grid, 2, got_dims, got_periods, place);
    INTS(got_dims, dims[0], width);
    INTS(got_periods, 1, 0);
    INTS(place, y, x);
    MPI_Cart_coords(grid, ranks - 1, 2, place);
    INTS(place, dims[0] - 1, width - 1);
    EQ(GET(MPI_Cart_rank, grid, (int[]){y - 2 * dims[0], x}), me);
    FOR(d, 2) MPI_Cart_shift(grid, d, 1, &around[2 * d], &around[2 * d + 1]);
    INTS(around, (me + ranks - width) % ranks, (me + width) % ranks, x > 0 ? me - 1 : MPI_PROC_NULL, x + 1 < width ? me + 1 : MPI_PROC_NULL);
    neighbours(grid, 4, around, 4);

    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    TRUE(GET(MPI_Comm_size, row) == width && GET(MPI_Comm_rank, row) == x && GET(MPI_Cartdim_get, row) == 1);
    MPI_Comm_free(&row);
    MPI_Comm_free(&grid);

    MPI_Cart_create(WORLD, 1, (int[]){1}, periods, 0, &grid);
    EQ(grid == MPI_COMM_NULL, me > 0);
    if (me == 0) MPI_Comm_free(&grid);
    EQ(GET(MPI_Cart_map, WORLD, 1, (int[]){1}, periods), me > 0 ? MPI_UNDEFINED : 0);
    EQ(GET(MPI_Cart_map, WORLD, 1, (int[]){0}, periods), MPI_UNDEFINED);
    EQ(GET(MPI_Topo_test, WORLD), MPI_UNDEFINED);
}

// A star with rank 0 at its centre.
static void graph(void) {
    int spokes = ranks - 1, index[ranks], edges[2 * ranks], got_index[ranks], got[2 * ranks], nodes, count;
    MPI_Comm star;
    FOR(i, ranks) index[i] = spokes + i;
    FOR(i, 2 * spokes) edges[i] = i < spokes ? i + 1 : 0;
    MPI_Graph_create(WORLD, ranks, index, edges, 0, &star);
    MPI_Graphdims_get(star, &nodes, &count);
    TRUE(GET(MPI_Topo_test, star) == MPI_GRAPH && nodes == ranks && count == 2 * spokes);
    MPI_Graph_get(star, ranks, count, got_index, got);
    TRUE(!memcmp(got_index, index, sizeof index) && !memcmp(got, edges, count * sizeof *got));
    int degree = GET(MPI_Graph_neighbors_count, star, me);
    EQ(degree, me == 0 ? spokes : 1);
    MPI_Graph_neighbors(star, me, degree, got);
    FOR(i, degree) EQ(got[i], me == 0 ? i + 1 : 0);
    neighbours(star, degree, got, degree);
    EQ(GET(MPI_Graph_map, WORLD, ranks, index, edges), me);
    MPI_Comm_free(&star);
}

// A one-way ring, whose edges weigh ten more than their source's rank.
static void check_ring(MPI_Comm ring, int weighted) {
    int in, out, flag, source, destination, weights[2];
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &flag);
    TRUE(GET(MPI_Topo_test, ring) == MPI_DIST_GRAPH && in == 1 && out == 1 && flag == weighted);
    MPI_Dist_graph_neighbors(ring, 1, &source, weighted ? weights : MPI_UNWEIGHTED, 1, &destination, weighted ? weights + 1 : MPI_UNWEIGHTED);
    TRUE(source == previous && destination == next);
    if (weighted) INTS(weights, 10 + previous, 10 + me);
    neighbours(ring, 1, &previous, 1);
    MPI_Comm_free(&ring);
}

static void distributed(int weighted) {
    MPI_Comm ring;
    int sources[ranks], degrees[ranks], destinations[ranks], weights[ranks];
    FOR(i, ranks) sources[i] = i, degrees[i] = 1, destinations[i] = (i + 1) % ranks, weights[i] = 10 + i;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, weighted ? &weights[previous] : MPI_UNWEIGHTED, 1, &next,
                                   weighted ? &weights[me] : MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
    check_ring(ring, weighted);
    // Rank 0 alone knows the edges.
    MPI_Dist_graph_create(WORLD, me == 0 ? ranks : 0, sources, degrees, destinations,
                          !weighted ? MPI_UNWEIGHTED : me == 0 ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &ring);
    check_ring(ring, weighted);
}

int main(void) {
    begin();
    balance();
    cartesian();
    graph();
    FOR(weighted, 2) distributed(weighted);
    return end();
}
