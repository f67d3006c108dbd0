/* Gives out the entries through which internal procedures are passed as arguments: see
 * toolchain/src/fortran/trampolines.rs. */
#include <stddef.h>

#include "host.h"

struct slot {
    /* The host's variables, which the slot's entry passes to the procedure. */
    void *variables;
    /* An address on the stack of the call that uses the slot, or null. */
    void *owner;
};

void *rmpi_fortran_take_entry(struct slot *slots, void **entries, int count, void *variables, void *owner) {
    int found = -1;
    __sys_lock();
    for (int at = count - 1; at >= 0 && (found < 0 || slots[found].owner != owner); at--)
        if (!slots[at].owner || slots[at].owner == owner) found = at;
    if (found >= 0) slots[found] = (struct slot){variables, owner};
    __sys_unlock();
    if (found < 0) rmpi_libc_fail(2, "more than 64 unfinished calls have passed this internal procedure as an argument");
    return entries[found];
}

void rmpi_fortran_release_entry(struct slot *slots, int count, void *owner) {
    __sys_lock();
    for (int at = 0; at < count; at++)
        if (slots[at].owner == owner) slots[at].owner = NULL;
    __sys_unlock();
}
