/* tools/assemble.py replaces these bodies by ones that copy from the module's passive data, which C
 * cannot name. They have a file of their own, so that no caller is compiled with knowledge of them. */
#include "interpreter.h"

/* Makes the memory that of the started interpreter. False if the module has no snapshot. */
__attribute__((export_name("rmpi_restore_snapshot"))) bool rmpi_restore_snapshot(void) { return false; }

/* Copies a part of the compressed library. */
__attribute__((export_name("rmpi_read_library"))) void rmpi_read_library(char *into, uint32_t start, uint32_t size) {
    __builtin_trap();
}
