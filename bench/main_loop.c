// Usage: main_loop main|function
// Prints the seconds that a sieve takes, either directly in `main` or in a function that is called again and again.
// A browser optimizes a function only for its next call, so the two can differ there.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { LIMIT = 1 << 16, PRIMES = 6542, ROUNDS = 2000 };
static char is_composite[LIMIT];

static inline __attribute__((always_inline)) int count_primes(void) {
    int count = 0;
    memset(is_composite, 0, LIMIT);
    for (int number = 2; number < LIMIT; number++) {
        if (is_composite[number]) continue;
        count++;
        for (int multiple = 2 * number; multiple < LIMIT; multiple += number) is_composite[multiple] = 1;
    }
    return count;
}

static int (*volatile function)(void) = count_primes;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int in_main = argc > 1 && !strcmp(argv[1], "main"), right = 1;
    double began = MPI_Wtime();
    for (int round = 0; round < ROUNDS; round++) right &= (in_main ? count_primes() : function()) == PRIMES;
    printf("%.4g %s\n", MPI_Wtime() - began, right ? "ok" : "wrong");
    MPI_Finalize();
    return 0;
}
