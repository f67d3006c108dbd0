#include_next <omp.h>

#include <bits/nomerge.h>

__RMPI_NOMERGE(omp_set_lock);
__RMPI_NOMERGE(omp_set_nest_lock);
