/* Adds what glibc has in this header. */
#include_next <signal.h>

#ifndef _RMPI_SIGNAL_H
#define _RMPI_SIGNAL_H
#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define SIGCLD SIGCHLD
#define SA_NOMASK SA_NODEFER
#define SA_ONESHOT SA_RESETHAND
typedef union sigval sigval_t;
typedef struct sigevent sigevent_t;
#endif

typedef void (*__sighandler_t)(int);
#endif
