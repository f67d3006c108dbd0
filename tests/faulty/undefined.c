// flags: -fsanitize=undefined
#include <limits.h>

#include "cases.h"

static volatile int largest = INT_MAX, zero, forty = 40, sink;
static volatile double huge = 1e30;

int main(int argc, char **argv) {
    begin();

    // run: 2 0
    // says: warning: 2147483647 + 1 does not fit into 'int'; use a wider type
    // warnings: 1
    CASE(overflow_is_a_warning) {
        for (int round = 0; round < forty; round++) sink = largest + 1; // FAULT
    }

    // run: 2 1 --check
    // says: error: 2147483647 * -2 does not fit into 'int'
    CASE(overflow_fails_a_strict_run) {
        sink = largest * -2; // FAULT
    }

    // run: 1 1 --check
    // says: 40 is divided by zero
    CASE(division) {
        sink = forty / zero; // FAULT
    }

    // run: 1 1 --check
    // says: a value of type 'int' is shifted by 40 bits
    CASE(shift) {
        sink = 1 << forty; // FAULT
    }

    // run: 1 1 --check
    // says: the index 80 is outside an array of type 'int[64]'
    CASE(index) {
        sink = ints[2 * forty]; // FAULT
    }

    // run: 1 1 --check
    // says: 1e+30 does not fit into 'int'
    CASE(conversion) {
        sink = huge; // FAULT
    }

    // run: 1 1 --check
    // says: an array is declared with the length 0
    CASE(empty_array) {
        int values[zero]; // FAULT
        MPI_Bcast(values, 0, MPI_INT, 0, WORLD);
    }

    // run: 1 1 --check
    // says: a pointer to 'int' is not aligned to 4 bytes
    CASE(misaligned) {
        int *inside = (int *)((char *)ints + zero + 1);
        sink = *inside; // FAULT
    }

    MPI_Finalize();
}
