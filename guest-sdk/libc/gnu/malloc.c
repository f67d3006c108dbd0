/* The rest of glibc's <malloc.h>. */
#include "gnu.h"

#include <malloc.h>

WEAK struct mallinfo mallinfo(void) {
    struct mallinfo2 all = mallinfo2();
    return (struct mallinfo){all.arena,   all.ordblks, all.smblks,   all.hblks,    all.hblkhd,
                             all.usmblks, all.fsmblks, all.uordblks, all.fordblks, all.keepcost};
}

WEAK void malloc_stats(void) {
    struct mallinfo2 all = mallinfo2();
    fprintf(stderr, "system bytes     = %10zu\nin use bytes     = %10zu\n", all.arena, all.uordblks);
}

/* 0 says that no memory was given back, which WebAssembly cannot do, and that nothing was set. */
WEAK int malloc_trim(size_t kept) { return 0; }
WEAK int mallopt(int parameter, int value) { return 0; }

WEAK void *pvalloc(size_t bytes) { return bytes > -4096UL ? NULL : memalign(4096, (bytes + 4095) & -4096UL); }
