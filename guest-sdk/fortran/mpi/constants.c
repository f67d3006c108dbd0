/* The COMMON blocks of Fortran's special constants. Those of the statuses are in libmpi.a. */
#include "binding.h"

int rmpi_bottom_, rmpi_in_place_, rmpi_buffer_automatic_, rmpi_errcodes_ignore_, rmpi_unweighted_, rmpi_weights_empty_;
char rmpi_argv_null_, rmpi_argvs_null_;
