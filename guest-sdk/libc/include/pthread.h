/* Adds what glibc has in this header. */
#include_next <pthread.h>

#ifndef _RMPI_PTHREAD_H
#define _RMPI_PTHREAD_H
#include <bits/nomerge.h>
#include <limits.h>

__RMPI_NOMERGE(pthread_join);
__RMPI_NOMERGE(pthread_mutex_lock);
__RMPI_NOMERGE(pthread_cond_wait);
__RMPI_NOMERGE(pthread_barrier_wait);
__RMPI_NOMERGE(pthread_rwlock_rdlock);
__RMPI_NOMERGE(pthread_rwlock_wrlock);

#define PTHREAD_MUTEX_TIMED_NP PTHREAD_MUTEX_NORMAL
#define PTHREAD_MUTEX_ADAPTIVE_NP PTHREAD_MUTEX_NORMAL
#define PTHREAD_MUTEX_RECURSIVE_NP PTHREAD_MUTEX_RECURSIVE
#define PTHREAD_MUTEX_ERRORCHECK_NP PTHREAD_MUTEX_ERRORCHECK
#define PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP {{{PTHREAD_MUTEX_RECURSIVE}}}
#define PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP {{{PTHREAD_MUTEX_ERRORCHECK}}}
#endif
