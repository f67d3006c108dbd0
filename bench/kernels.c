// Usage: kernels NAME...
// Prints the seconds that each of some common kinds of loop takes. A simulated core is calibrated on them.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1 << 16, SIDE = 192, BODIES = 1024 };
static double a[N], b[N], c[N];
static unsigned keys[N];

static double triad(void) {
    for (int round = 0; round < 2000; round++)
        for (int i = 0; i < N; i++) a[i] = b[i] + round * c[i];
    return a[7];
}

static double matrix_product(void) {
    for (int round = 0; round < 24; round++)
        for (int i = 0; i < SIDE; i++)
            for (int k = 0; k < SIDE; k++)
                for (int j = 0; j < SIDE; j++) a[i * SIDE + j] += b[i * SIDE + k] * c[k * SIDE + j];
    return a[7];
}

static double gather(void) {
    double sum = 0;
    for (int round = 0; round < 800; round++)
        for (int i = 0; i < N; i++) sum += b[i] * c[(keys[i] + round) % 1024];
    return sum;
}

static double gravity(void) {
    for (int round = 0; round < 12; round++)
        for (int i = 0; i < BODIES; i++) {
            double pull = 0;
            for (int j = 0; j < BODIES; j++) {
                double dx = b[j] - b[i], dy = c[j] - c[i], square = dx * dx + dy * dy + 0.01;
                pull += dx / (square * sqrt(square));
            }
            a[i] += pull;
        }
    return a[7];
}

static double mandelbrot(void) {
    long total = 0;
    for (int pixel = 0; pixel < 1 << 18; pixel++) {
        double left = pixel % 512 / 200.0 - 2, top = pixel / 512 / 200.0 - 1.28, x = 0, y = 0;
        for (int step = 0; step < 250 && x * x + y * y < 4; step++, total++) {
            double next = x * x - y * y + left;
            y = 2 * x * y + top, x = next;
        }
    }
    return total;
}

static double integral(void) {
    double sum = 0;
    for (int i = 1; i < 4000000; i++) sum += sin(i * 1e-6) * exp(i * -1e-6);
    return sum;
}

static double primes(void) {
    int count = 0;
    for (int number = 2; number < 700000; number++) {
        int divisor = 2;
        while (divisor * divisor <= number && number % divisor) divisor++;
        count += divisor * divisor > number;
    }
    return count;
}

static int compare(const void *one, const void *other) {
    return (*(const unsigned *)one > *(const unsigned *)other) - (*(const unsigned *)one < *(const unsigned *)other);
}

static double library_sort(void) {
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < N; i++) keys[i] = rand();
        qsort(keys, N, sizeof *keys, compare);
    }
    return keys[7];
}

static double partition(void) {
    long swaps = 0;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < N; i++) keys[i] = keys[i] * 1664525 + 1013904223;
        for (int i = 0, small = 0; i < N; i++) {
            unsigned key = keys[i];
            if (key < 1u << 31) keys[i] = keys[small], keys[small++] = key, swaps++;
        }
    }
    return swaps;
}

static const struct {
    const char *name;
    double (*run)(void);
} KERNELS[] = {
    {"triad", triad},       {"matrix", matrix_product}, {"gather", gather},      {"gravity", gravity},     {"mandelbrot", mandelbrot},
    {"integral", integral}, {"primes", primes},         {"qsort", library_sort}, {"partition", partition},
};

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < N; i++) b[i] = rand() / (double)RAND_MAX, c[i] = rand() / (double)RAND_MAX, keys[i] = rand();
    for (int arg = 1; arg < argc; arg++)
        for (size_t i = 0; i < sizeof KERNELS / sizeof *KERNELS; i++) {
            if (strcmp(argv[arg], KERNELS[i].name)) continue;
            // Otherwise the compiler could move a kernel past the clock's reading.
            double (*volatile run)(void) = KERNELS[i].run;
            double began = MPI_Wtime(), result = run();
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) printf("%.6g %s\n", MPI_Wtime() - began, isfinite(result) ? "ok" : "wrong");
        }
    MPI_Finalize();
    return 0;
}
