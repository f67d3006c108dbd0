/* For the interpreter without a shared memory, which starts faster and whose MPI calls cost less. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    fputs("rmpi-wasm: this script was taken to start no threads; add `import threading` to it\n", stderr);
    return EAGAIN;
}

/* No other thread could take the interpreter's lock, so it is not given up around each call of MPI. That
 * would take a tenth of a small message's time. The build wraps the two functions. */
struct _ts *PyThreadState_Get(void);
struct _ts *__wrap_PyEval_SaveThread(void) { return PyThreadState_Get(); }
void __wrap_PyEval_RestoreThread(struct _ts *thread) {}
