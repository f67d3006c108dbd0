/* Adds what glibc has in this header. */
#include_next <sys/wait.h>

#ifndef _RMPI_SYS_WAIT_H
#define _RMPI_SYS_WAIT_H
#define WAIT_ANY (-1)
#define WAIT_MYPGRP 0
#endif
