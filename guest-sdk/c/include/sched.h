/* What Linux has in this header and WASI lacks. */
#include_next <sched.h>

#ifndef RMPI_SCHED_H
#define RMPI_SCHED_H

#ifdef __cplusplus
extern "C" {
#endif
int sched_getcpu(void);
#ifdef __cplusplus
}
#endif

#endif
