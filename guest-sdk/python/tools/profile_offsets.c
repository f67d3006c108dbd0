/* LLVM's profile format wants each function's counters as a distance from its record. wasm64 has no
 * relocation for a distance, so the linker leaves an address. This corrects the records before main runs. */
#include "InstrProfiling.h"

__attribute__((constructor)) static void make_counter_addresses_relative(void) {
    for (const __llvm_profile_data *record = __llvm_profile_begin_data(); record < __llvm_profile_end_data(); record++) {
        intptr_t *counters = (intptr_t *)&record->CounterPtr;
        *counters -= (intptr_t)counters;
    }
}
