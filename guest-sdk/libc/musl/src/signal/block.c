/* musl blocks signals while it changes its own state. Here a handler runs only at a system call, so
 * these need only tell the mask, which a new thread inherits. */
#include <signal.h>

#include "syscall.h"

void __block_all_sigs(void *old) { __sys_rt_sigprocmask(SIG_BLOCK, 0, old); }
void __block_app_sigs(void *old) { __block_all_sigs(old); }
void __restore_sigs(void *old) {}
