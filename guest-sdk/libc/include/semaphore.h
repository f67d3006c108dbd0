/* glibc's header brings in more. */
#include_next <semaphore.h>
#include <sys/types.h>
