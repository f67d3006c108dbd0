/* What a rank has whether or not it starts threads. thread/clone.c has the rest. */
#include "pthread_impl.h"

struct __pthread __main_thread;
__thread struct __pthread *__current_thread = &__main_thread;
volatile int __thread_list_lock;
