/* glibc's header brings in more. */
#include_next <semaphore.h>
#include <sys/types.h>

#include <bits/nomerge.h>

__RMPI_NOMERGE(sem_wait);
