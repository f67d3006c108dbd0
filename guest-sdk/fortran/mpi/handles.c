/* Arrays of handles, which have 4 bytes each in Fortran and 8 in C. */
#include "binding.h"

void *rmpi_fortran_allocate(size_t bytes) {
    void *block = malloc(bytes);
    if (!block) rmpi_libc_fail(MPI_ERR_NO_MEM, "there is no memory for a copy of an argument of this MPI call");
    return block;
}

void *rmpi_fortran_widen(struct handles *copy, const int *handles, int count) {
    copy->count = count;
    copy->items = count <= (int)(sizeof copy->few / sizeof(void *)) ? copy->few : rmpi_fortran_allocate(count * sizeof(void *));
    for (int at = 0; at < count; at++) copy->items[at] = TO_C(handles[at]);
    return copy->items;
}

void rmpi_fortran_narrow(struct handles *copy, int *handles) {
    for (int at = 0; handles && at < copy->count; at++) handles[at] = TO_FORTRAN(copy->items[at]);
    if (copy->items != copy->few) free(copy->items);
}

/* The call that needs one of these answers reports a null communicator itself. */

int rmpi_fortran_peers(int comm) {
    int is_inter = 0, size = 0;
    if (TO_C(comm) == MPI_COMM_NULL || PMPI_Comm_test_inter(TO_C(comm), &is_inter)) return 0;
    is_inter ? PMPI_Comm_remote_size(TO_C(comm), &size) : PMPI_Comm_size(TO_C(comm), &size);
    return size;
}

int rmpi_fortran_neighbors(int comm, bool sources) {
    int topology = MPI_UNDEFINED, in = 0, out = 0, unused;
    if (TO_C(comm) != MPI_COMM_NULL) PMPI_Topo_test(TO_C(comm), &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(TO_C(comm), &in), out = in *= 2;
    if (topology == MPI_GRAPH) PMPI_Comm_rank(TO_C(comm), &unused), PMPI_Graph_neighbors_count(TO_C(comm), unused, &in), out = in;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(TO_C(comm), &in, &out, &unused);
    return sources ? in : out;
}

bool rmpi_fortran_is_root(int root, int comm) {
    int rank;
    return TO_C(comm) != MPI_COMM_NULL && PMPI_Comm_rank(TO_C(comm), &rank) == MPI_SUCCESS && rank == root;
}
