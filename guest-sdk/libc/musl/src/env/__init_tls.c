/* A rank has one thread, so nothing makes or frees another's memory. */
#include "pthread_impl.h"

struct __pthread __main_thread;
volatile int __thread_list_lock;

/* `pthread_create` refers to these, but fails before it would call them. */
void *__copy_tls(unsigned char *memory) { __builtin_trap(); }
void __unmapself(void *stack, size_t size) { __builtin_trap(); }
