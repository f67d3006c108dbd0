/* Cancellation. Nothing can interrupt a thread that computes, so the asynchronous kind too takes effect
 * at the thread's next cancellation point. */
#include "pthread_impl.h"

void __sys_interrupt_thread(int id);

int __sys_is_cancelled(void) {
    pthread_t self = __pthread_self();
    return self->cancel && self->canceldisable != PTHREAD_CANCEL_DISABLE;
}

/* musl masks cancellation where it must tidy up first, and then gets an error. */
long __sys_cancellation_point(void) {
    pthread_t self = __pthread_self();
    if (!__sys_is_cancelled()) return 0;
    if (self->canceldisable == PTHREAD_CANCEL_ENABLE) __pthread_exit(PTHREAD_CANCELED);
    self->canceldisable = PTHREAD_CANCEL_DISABLE;
    return -ECANCELED;
}

void __testcancel(void) {
    if (__pthread_self()->canceldisable == PTHREAD_CANCEL_ENABLE) __sys_cancellation_point();
}

int pthread_cancel(pthread_t thread) {
    int id = thread->tid;
    a_store(&thread->cancel, 1);
    if (thread != __pthread_self() && id) __sys_interrupt_thread(id);
    if (thread == __pthread_self() && thread->cancelasync) __testcancel();
    return 0;
}
