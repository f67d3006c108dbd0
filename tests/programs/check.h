// What the self-checking programs share. Rank 0 prints "ok" if every check held on every rank.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define FOR(i, n) for (int i = 0; i < (n); i++)

static int me, ranks, next, previous, failures;

// Numbers of ints: none, small, either side of the 16 KiB that is sent eagerly, and large.
enum { LARGEST = 100003 };
static const int COUNTS[] = {0, 1, 7, 4096, 4097, LARGEST};

static inline void same(int line, const char *what, long long got, long long want) {
    if (got != want && failures++ < 8) printf("rank %d line %d: %s is %lld, want %lld\n", me, line, what, got, want);
}

static inline void same_text(int line, const char *got, const char *want) {
    if (strcmp(got, want) && failures++ < 8) printf("rank %d line %d: got \"%s\", want \"%s\"\n", me, line, got, want);
}

static inline int class_of(int code) {
    int error_class = -1;
    MPI_Error_class(code, &error_class);
    return error_class;
}

#define EQ(got, want) same(__LINE__, #got, (long long)(got), (long long)(want))
#define TRUE(condition) same(__LINE__, #condition, !!(condition), 1)
#define TEXT(got, want) same_text(__LINE__, got, want)
#define FAILS(call, error_class) same(__LINE__, #call, class_of(call), error_class)

// The result of a function that writes one int through its last parameter.
#define GET(function, ...) ({ int result_ = -99; function(__VA_ARGS__ __VA_OPT__(,) &result_); result_; })
// Checks that an array of ints starts with these values.
#define INTS(array, ...) do { int want_[] = {__VA_ARGS__}; FOR(i_, LENGTH(want_)) EQ((array)[i_], want_[i_]); } while (0)

// `count` ints that count up from `first`, then a guard that nothing may overwrite.
enum { GUARD = -777 };
static inline int *series(int count, int first) {
    int *data = (int *)malloc((count + 1) * sizeof *data);
    FOR(i, count) data[i] = first + i;
    data[count] = GUARD;
    return data;
}

static inline int *blank(int count) { return series(count, -100000000); }

// Checks such a series, and frees it.
#define SERIES(data, count, first) do { FOR(i_, count) EQ((data)[i_], (first) + i_); EQ((data)[count], GUARD); free(data); } while (0)

#define STATUS(status, source, tag, count) do { \
    EQ((status).MPI_SOURCE, source); EQ((status).MPI_TAG, tag); EQ(GET(MPI_Get_count, &(status), MPI_INT), count); \
} while (0)

static inline void locate(MPI_Comm comm) {
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
}

static inline void begin(void) {
    MPI_Init(NULL, NULL);
    locate(WORLD);
}

// A failure on another rank shows in the job's exit status.
static inline int verdict(void) {
    if (me == 0 && !failures) puts("ok");
    return failures != 0;
}

static inline int end(void) {
    MPI_Finalize();
    return verdict();
}

// Runs a test, and keeps its messages apart from the next one's.
#define RUN(test) do { test; MPI_Barrier(WORLD); } while (0)
