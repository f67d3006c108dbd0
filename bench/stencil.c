// Jacobi steps on an n by n grid, whose rows the ranks share out. A sine wave only fades, at a known rate.
#include "application.h"

static int solve(int n, int steps) {
    int rows = n / size, width = n + 2;
    double *grid = calloc((rows + 2) * width, sizeof(double)), *next = calloc((rows + 2) * width, sizeof(double));
    double angle = M_PI / (n + 1), *wave = malloc(width * sizeof(double));
    for (int i = 0; i < width; i++) wave[i] = sin(angle * i);
    for (int row = 1; row <= rows; row++) {
        for (int column = 1; column <= n; column++) grid[row * width + column] = wave[rank * rows + row] * wave[column];
    }
    for (int step = 0; step < steps; step++) {
        swap_edges(grid, rows, width);
        for (int row = 1; row <= rows; row++) {
            for (int at = row * width + 1; at <= row * width + n; at++) {
                next[at] = 0.25 * (grid[at - width] + grid[at + width] + grid[at - 1] + grid[at + 1]);
            }
        }
        double *old = grid;
        grid = next;
        next = old;
    }
    double faded = pow(cos(angle), steps), error = 0;
    for (int row = 1; row <= rows; row++) {
        for (int column = 1; column <= n; column++) {
            error += fabs(grid[row * width + column] - faded * wave[rank * rows + row] * wave[column]);
        }
    }
    return error < 1e-6;
}
