#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ENTRIES = 25000 };
static unsigned table[ENTRIES];

static void broadcast(int rank, int size) {
    // Before each round, the ranks below `have` have the table.
    for (int have = 1; have < size; have *= 2) {
        if (rank < have && rank + have < size)
            MPI_Send(table, ENTRIES, MPI_UNSIGNED, rank + have, 0, MPI_COMM_WORLD);
        else if (rank >= have && rank < 2 * have)
            MPI_Recv(table, ENTRIES, MPI_UNSIGNED, rank - have, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int queries = argc > 1 ? atoi(argv[1]) : 100;

    if (rank == 0)
        for (unsigned i = 0, state = 1; i < ENTRIES; i++) table[i] = state = state * 1664525 + 1013904223;
    broadcast(rank, size);

    // Each query looks for the entry that is nearest to a key.
    unsigned long mine = 0, all;
    for (int query = rank; query < queries; query += size) {
        unsigned key = query * 2654435761u, best = -1;
        for (int i = 0; i < ENTRIES; i++) {
            unsigned distance = (table[i] ^ key) % 1000003;
            best = distance < best ? distance : best;
        }
        mine += best;
    }
    MPI_Reduce(&mine, &all, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("The distances add up to %lu\n", all);

    MPI_Finalize();
}
