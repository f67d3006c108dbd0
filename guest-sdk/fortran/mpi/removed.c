/* The names of MPI-1 that the standard's data no longer has, and that old courses still use. Their addresses and
 * extents are default integers. */
#include "binding.h"

/* A program may replace the first name, and then call the second. */
#define DEFINE(name, parameters, ...) \
    WEAK void mpi_##name##_ parameters { __VA_ARGS__; } \
    void pmpi_##name##_ parameters { __VA_ARGS__; }

#define DEFINE_QUERY(name, Name) \
    DEFINE(name, (int *datatype, int *answer, int *ierror), MPI_Aint wide = 0; CALL(P##Name(TO_C(*datatype), &wide)); *answer = wide)

/* An address above 2 GiB is negative as an integer, as a displacement may be. No datatype is as large as that. */
static MPI_Aint *rmpi_fortran_displacements(const int *narrow, int count) {
    MPI_Aint *wide = rmpi_fortran_allocate((count > 0 ? count : 1) * sizeof *wide);
    for (int at = 0; at < count; at++) wide[at] = narrow[at] < -(1 << 30) ? (MPI_Aint)(unsigned)narrow[at] : narrow[at];
    return wide;
}

DEFINE(address, (void *location, int *address, int *ierror), MPI_Aint wide; CALL(PMPI_Address(buffer_in_c(location), &wide)); *address = wide)
DEFINE_QUERY(type_extent, MPI_Type_extent)
DEFINE_QUERY(type_lb, MPI_Type_lb)
DEFINE_QUERY(type_ub, MPI_Type_ub)

DEFINE(type_hvector, (int *count, int *length, int *stride, int *oldtype, int *newtype, int *ierror),
       MAKE(MPI_Datatype, newtype, PMPI_Type_hvector(*count, *length, *stride, TO_C(*oldtype), &made)))

DEFINE(type_hindexed, (int *count, int *lengths, int *displacements, int *oldtype, int *newtype, int *ierror),
       MPI_Aint *wide = rmpi_fortran_displacements(displacements, *count);
       MAKE(MPI_Datatype, newtype, PMPI_Type_hindexed(*count, lengths, wide, TO_C(*oldtype), &made)); free(wide))

DEFINE(type_struct, (int *count, int *lengths, int *displacements, int *types, int *newtype, int *ierror),
       MPI_Aint *wide = rmpi_fortran_displacements(displacements, *count); struct handles copy;
       MAKE(MPI_Datatype, newtype, PMPI_Type_struct(*count, lengths, wide, rmpi_fortran_widen(&copy, types, *count), &made));
       rmpi_fortran_narrow(&copy, NULL); free(wide))

DEFINE(errhandler_create, (void *function, int *errhandler, int *ierror), MAKE(MPI_Errhandler, errhandler, PMPI_Errhandler_create(function, &made)))
DEFINE(errhandler_get, (int *comm, int *errhandler, int *ierror), MAKE(MPI_Errhandler, errhandler, PMPI_Errhandler_get(TO_C(*comm), &made)))
DEFINE(errhandler_set, (int *comm, int *errhandler, int *ierror), CALL(PMPI_Errhandler_set(TO_C(*comm), TO_C(*errhandler))))
