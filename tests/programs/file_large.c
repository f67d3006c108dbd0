// One scattered item that fills most of the rank's memory, so that no copy of it would fit.
#include "files.h"

enum { BLOCK = 1000, BLOCKS = 10000, COUNT = (BLOCK + 1) * BLOCKS };

static void there_and_back(int *data, MPI_Datatype scattered, const char *representation) {
    FOR(i, COUNT) data[i] = i;
    view(0, MPI_INT, every(100001, 100000, MPI_INT), representation);
    MPI_File_write(file, data, 1, scattered, &status);
    memset(data, 0, COUNT * sizeof(int));
    MPI_File_read_at(file, 0, data, 1, scattered, &status);
    MOVED(1, scattered);
    FOR(i, COUNT) EQ(data[i], i % (BLOCK + 1) < BLOCK ? i : 0);
}

int main(void) {
    begin();
    int *data = malloc(COUNT * sizeof(int));
    MPI_Datatype scattered;
    MPI_Type_vector(BLOCKS, BLOCK, BLOCK + 1, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    IN_NEW_FILE(there_and_back(data, scattered, "native"));
    IN_NEW_FILE(there_and_back(data, scattered, "external32"));
    MPI_Type_free(&scattered);
    return end();
}
