// OpenSHMEM: the PEs count the last digits of squares in a histogram that is spread over them all.
#include <shmem.h>
#include <stdio.h>

enum { NUMBERS = 1000, DIGITS = 10 };

// A global is symmetric: each PE has one, and any PE can reach it.
static int counts[DIGITS];

int main(void) {
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();

    for (int n = me; n < NUMBERS; n += pes) {
        int digit = n * n % DIGITS;
        shmem_atomic_inc(&counts[digit], digit % pes);
    }
    shmem_barrier_all();

    if (me == 0) {
        printf("Squares by last digit:");
        for (int digit = 0; digit < DIGITS; digit++) printf(" %d", shmem_g(&counts[digit], digit % pes));
        printf("\n");
    }
    shmem_finalize();
}
