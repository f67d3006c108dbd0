/* Adds to WASI's header what programs written for Linux expect in it. */
#include_next <time.h>

#ifndef RMPI_TIME_H
#define RMPI_TIME_H

/* WASI has no clock of processor time, so wall time is used instead. */
#define CLOCK_PROCESS_CPUTIME_ID CLOCK_MONOTONIC
#define CLOCK_THREAD_CPUTIME_ID CLOCK_MONOTONIC
#define CLOCK_MONOTONIC_RAW CLOCK_MONOTONIC
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#define CLOCK_REALTIME_COARSE CLOCK_REALTIME
#define CLOCK_BOOTTIME CLOCK_MONOTONIC

#endif
