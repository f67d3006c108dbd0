/* mpi4py asks for a datatype's extent to count the items of each message. That of a predefined one never
 * changes, so the host is asked only once. The interpreter's lock is held meanwhile. */
#include <mpi.h>
#include <stdint.h>

/* The standard ABI gives the predefined datatypes the handles from that of MPI_DATATYPE_NULL on. */
static MPI_Count known[256];

int MPI_Type_get_extent_c(MPI_Datatype type, MPI_Count *lower_bound, MPI_Count *extent) {
    uintptr_t index = (uintptr_t)type - (uintptr_t)MPI_DATATYPE_NULL;
    int is_predefined = index < sizeof known / sizeof *known;
    if (is_predefined && known[index]) return *lower_bound = 0, *extent = known[index], MPI_SUCCESS;
    int code = PMPI_Type_get_extent_c(type, lower_bound, extent);
    if (is_predefined && code == MPI_SUCCESS) known[index] = *extent;
    return code;
}
