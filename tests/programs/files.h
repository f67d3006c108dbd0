// A temporary file of all ranks, whose name has a space and accents.
#include "check.h"

#define NAME "résumé d'été.dat"
static MPI_File file;
static MPI_Status status;

// The result of a function that writes one offset through its last parameter.
#define OFFSET(function, ...) ({ MPI_Offset result_ = -99; function(__VA_ARGS__, &result_); result_; })
#define MOVED(count, datatype) EQ(GET(MPI_Get_count, &status, datatype), count)

static inline void open_file(int mode) {
    EQ(MPI_File_open(WORLD, NAME, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
}

static inline void close_file(void) {
    EQ(MPI_File_close(&file), MPI_SUCCESS);
    TRUE(file == MPI_FILE_NULL);
}

#define IN_NEW_FILE(test) do { open_file(MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE); test; close_file(); } while (0)

// Takes the filetype, which it frees.
static inline void view(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype, const char *representation) {
    if (filetype != etype) MPI_Type_commit(&filetype);
    MPI_File_set_view(file, displacement, etype, filetype, representation, MPI_INFO_NULL);
    if (filetype != etype) MPI_Type_free(&filetype);
}

// Blocks of `length` items, one in each `period` items.
static inline MPI_Datatype every(int period, int length, MPI_Datatype item) {
    MPI_Datatype made;
    MPI_Type_create_subarray(1, &period, &length, (int[]){0}, MPI_ORDER_C, item, &made);
    return made;
}

static inline void settle(void) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

// The file's first bytes as the C library reads them. Returns how many there were.
static inline int stored(void *into, int room) {
    settle();
    FILE *stream = fopen(NAME, "rb");
    int got = fread(into, 1, room, stream);
    fclose(stream);
    MPI_Barrier(WORLD);
    return got;
}
