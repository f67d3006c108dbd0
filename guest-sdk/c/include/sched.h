/* Adds to WASI's header what programs written for Linux expect in it. */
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
