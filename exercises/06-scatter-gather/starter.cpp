#include <mpi.h>
#include <cstdio>
#include <vector>

constexpr int EACH = 3;

static int steps(int n) {
    return n <= 1 ? 0 : 1 + steps(n % 2 ? 3 * n + 1 : n / 2);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    std::vector<int> all, mine(EACH);
    if (rank == 0)
        for (int i = 0; i < EACH * size; i++) all.push_back(i + 1);

    // Deal `all` out into each rank's `mine`.
    for (int &number : mine) number = steps(number);
    // Collect the answers in `all`.

    if (rank == 0) {
        std::printf("Steps:");
        for (int answer : all) std::printf(" %d", answer);
        std::printf("\n");
    }

    MPI_Finalize();
}
