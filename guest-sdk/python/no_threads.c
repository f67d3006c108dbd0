/* For the interpreter without a shared memory, which starts faster and whose MPI calls cost less. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    fputs("rmpi-wasm: this script was taken to start no threads; add `import threading` to it\n", stderr);
    return EAGAIN;
}
