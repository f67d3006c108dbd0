// Passes messages round a ring, in memory that has just grown: eager and long, whole and strided.
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, size;

// Sends `count` blocks that lie `stride` bytes apart, and receives them packed.
static void pass(int count, int block, int stride) {
    int from = (rank + size - 1) % size, span = (count - 1) * abs(stride) + block;
    int first = stride < 0 ? span - block : 0;
    unsigned char *sent = malloc(span), *received = malloc(count * block);
    for (int at = 0; at < span; at++) sent[at] = at % 251 + rank;
    MPI_Datatype blocks;
    MPI_Type_vector(count, block, stride, MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);
    MPI_Sendrecv(sent + first, 1, blocks, (rank + 1) % size, 0, received, count * block, MPI_BYTE, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&blocks);
    for (int at = 0; at < count * block; at++) {
        assert(received[at] == (unsigned char)((first + at / block * stride + at % block) % 251 + from));
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int bytes = 1; bytes < 2000000; bytes *= 5) pass(1, bytes, bytes);
    for (int count = 3; count < 4000; count *= 10) {
        pass(count, 8, 24);
        pass(count, 100, -150);
    }
    int one = 1, agreeing;
    MPI_Allreduce(&one, &agreeing, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks agree\n", agreeing);
    MPI_Finalize();
}
