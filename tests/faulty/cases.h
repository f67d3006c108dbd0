// Each file here holds programs with one mistake each, and `cli/tests/command/debugging` runs them all.
// The comments before a case say how to run it, and what its report must and must not say:
//
//   // run: RANKS STATUS OPTIONS
//   // says: PHRASE
//   // never: PHRASE
//   // warnings: COUNT
//
// The report must also name and quote each line of the case that ends in the word FAULT. A file's first
// line may give the compiler's `// flags: `.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE(name) if (strcmp(argv[1], #name) == 0)

static int rank, size, next, previous, x, y, ints[64], more[64];
static double reals[64];
static MPI_Request request, requests[2];
static MPI_Win win;

static void begin(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
}

static void expose(void) {
    MPI_Win_create(ints, sizeof ints, sizeof(int), MPI_INFO_NULL, WORLD, &win);
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
    int lengths[] = {1, 1};
    MPI_Aint places[] = {0, 8};
    MPI_Datatype types[] = {first, second}, pair;
    MPI_Type_create_struct(2, lengths, places, types, &pair);
    MPI_Type_commit(&pair);
    return pair;
}
