/* What the C library does around each MPI call. A rank has no interrupts and no page faults, so signals
 * are delivered, and shared mappings brought up to date, when the program calls the host. */
#include "internal.h"

int (*__sys_signal_hook)(void);
void (*__sys_mapping_hook)(bool reads_back);
__thread int __sys_defers_signals;
int64_t __sys_timer_due = NEVER;
bool __sys_restarts_calls;

/* While this is 0, libmpi need not call the functions below. Its lowest bit says that there is a hook,
 * and the next that there are threads. */
int __sys_watches_calls;

void __sys_hooks_changed(void) { __sys_watches_calls = (__sys_signal_hook || __sys_mapping_hook) | __sys_has_threads << 1; }

/* Also for a call that cannot communicate, such as `MPI_Wtime`, and for a wait that a signal has interrupted. */
int __sys_deliver_signals(void) {
    /* Another thread may clear it. */
    int (*hook)(void) = __sys_signal_hook;
    return hook && hook();
}

/* The call may tell another rank that it can now read what this one has stored. */
void __sys_before_mpi_call(void) {
    __sys_lock();
    if (__sys_mapping_hook) __sys_mapping_hook(false);
}

void __sys_after_mpi_call(void) {
    if (__sys_mapping_hook) __sys_mapping_hook(true);
    __sys_unlock();
    __sys_deliver_signals();
}
