/* The COMMON blocks of Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE, which C programs may name too. */
int rmpi_status_ignore_[8], rmpi_statuses_ignore_[8];
