// Conjugate gradients on a sparse matrix in compressed rows: a shifted Laplacian of an n by n grid.
// It solves `steps` systems whose solutions are known.
#include "application.h"

static int unknowns, *starts, *columns;
static double *values;

// A vector has a row of the grid before and after the rank's own, and columns count from the first of those.
static void assemble(int n) {
    starts = calloc(unknowns + 1, sizeof(int));
    columns = malloc(5 * unknowns * sizeof(int));
    values = malloc(5 * unknowns * sizeof(double));
    for (int row = 0, entries = 0; row < unknowns; starts[++row] = entries) {
        int offsets[] = {-n, -1, 0, 1, n};
        for (int i = 0; i < 5; i++) {
            if ((offsets[i] == -1 && row % n == 0) || (offsets[i] == 1 && row % n == n - 1)) continue;
            columns[entries] = n + row + offsets[i];
            values[entries++] = offsets[i] ? -1 : 4.02;
        }
    }
}

static void multiply(double *product, double *vector, int n) {
    swap_edges(vector, unknowns / n, n);
    for (int row = 0; row < unknowns; row++) {
        double sum = 0;
        for (int entry = starts[row]; entry < starts[row + 1]; entry++) sum += values[entry] * vector[columns[entry]];
        product[row] = sum;
    }
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < unknowns; i++) sum += a[i] * b[i];
    return sum_of_all(sum);
}

static double known(int system, int i) { return (rank * unknowns + i + system) % 17 - 8; }

static int solve(int n, int steps) {
    unknowns = n / size * n;
    assemble(n);
    double *padded = calloc(unknowns + 2 * n, sizeof(double)), *direction = padded + n, worst = 0;
    double *x = malloc(unknowns * sizeof(double)), *residual = malloc(unknowns * sizeof(double));
    double *product = malloc(unknowns * sizeof(double));
    for (int system = 0; system < steps; system++) {
        for (int i = 0; i < unknowns; i++) direction[i] = known(system, i), x[i] = 0;
        multiply(residual, padded, n);
        memcpy(direction, residual, unknowns * sizeof(double));
        double norm = dot(residual, residual);
        for (int left = 1000; norm > 1e-16 && left; left--) {
            multiply(product, padded, n);
            double length = norm / dot(direction, product), before = norm;
            for (int i = 0; i < unknowns; i++) x[i] += length * direction[i], residual[i] -= length * product[i];
            norm = dot(residual, residual);
            double kept = norm / before;
            for (int i = 0; i < unknowns; i++) direction[i] = residual[i] + kept * direction[i];
        }
        for (int i = 0; i < unknowns; i++) {
            double error = fabs(x[i] - known(system, i));
            if (!(error <= worst)) worst = error;
        }
    }
    return worst < 1e-6;
}
