#include_next <threads.h>

#include <bits/nomerge.h>

__RMPI_NOMERGE(thrd_join);
__RMPI_NOMERGE(mtx_lock);
__RMPI_NOMERGE(cnd_wait);
