// Sample sort of n random keys, `steps` times. The local sort is its own, so that no C library is compared.
#include "application.h"

static void quicksort(unsigned *keys, int length) {
    while (length > 16) {
        // Not the middle, which after the exchange is the end of a sorted run.
        unsigned pivot = keys[length * 2654435761u % (length - 1)];
        int low = 0, high = length - 1;
        while (low <= high) {
            while (keys[low] < pivot) low++;
            while (keys[high] > pivot) high--;
            if (low > high) break;
            unsigned key = keys[low];
            keys[low++] = keys[high];
            keys[high--] = key;
        }
        quicksort(keys, high + 1);
        keys += low;
        length -= low;
    }
    for (int i = 1, at; i < length; i++) {
        unsigned key = keys[i];
        for (at = i; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

static int solve(int n, int steps) {
    int mine = n / size, right = 1;
    unsigned *keys = malloc(mine * sizeof *keys), *sorted = malloc(n * sizeof *sorted), state = 2463534242u + rank;
    unsigned samples[size], splitters[size * size];
    int sent[size], sent_from[size], received[size], received_at[size];
    for (int step = 0; step < steps; step++) {
        double balance = 0;
        for (int i = 0; i < mine; i++) {
            state ^= state << 13, state ^= state >> 17, state ^= state << 5;
            balance += keys[i] = state;
        }
        quicksort(keys, mine);
        for (int i = 0; i < size; i++) samples[i] = keys[i * (mine / size)];
        MPI_Gather(samples, size, MPI_UNSIGNED, splitters, size, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
        if (rank == 0) quicksort(splitters, size * size);
        // Rank i gets the keys from samples[i] on.
        for (int i = 0; rank == 0 && i < size; i++) samples[i] = i ? splitters[i * size + size / 2] : 0;
        MPI_Bcast(samples, size, MPI_UNSIGNED, 0, MPI_COMM_WORLD);

        for (int peer = 0, at = 0; peer < size; peer++) {
            sent_from[peer] = at;
            while (at < mine && (peer == size - 1 || keys[at] < samples[peer + 1])) at++;
            sent[peer] = at - sent_from[peer];
        }
        MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
        int total = 0;
        for (int peer = 0; peer < size; total += received[peer++]) received_at[peer] = total;
        MPI_Alltoallv(keys, sent, sent_from, MPI_UNSIGNED, sorted, received, received_at, MPI_UNSIGNED, MPI_COMM_WORLD);
        quicksort(sorted, total);

        for (int i = 0; i < total; i++) {
            right &= sorted[i] >= (i ? sorted[i - 1] : samples[rank]);
            balance -= sorted[i];
        }
        right &= total == 0 || rank == size - 1 || sorted[total - 1] < samples[rank + 1];
        right &= sum_of_all(balance) == 0;
    }
    free(keys), free(sorted);
    return right;
}
