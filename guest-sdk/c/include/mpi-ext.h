/* Open MPI declares its extensions in this header. Ours, those of User-Level Failure Mitigation, are in mpi.h, as
 * MPICH's are. */
#ifndef RMPI_MPI_EXT_H
#define RMPI_MPI_EXT_H

#include <mpi.h>

/* The names by which programs look for them. */
#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1

#define MPI_ERR_PROC_FAILED MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED MPIX_ERR_REVOKED

#endif
