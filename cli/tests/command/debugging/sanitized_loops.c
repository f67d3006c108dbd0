// Loops over the elements from `first` to `last` of an array. With no arguments, each must give what its
// unoptimised twin does. With NAME FIRST LAST, that one runs on an array of 100 elements.
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pair { char tag; int values[2]; };
typedef double row[40];
static int table[100];

#define LOOPS(LOOP) \
    LOOP(up, double, for (int i = first; i <= last; i++) sum += a[i] = i) \
    LOOP(down, int, for (int i = last; i >= first; i--) sum += a[i] = i) \
    LOOP(bytes, char, for (long i = first; i < last + 1L; i++) sum += ++a[i]) \
    LOOP(pointer, short, for (short *it = a + first; it != a + last + 1; it++) sum += *it = 3) \
    LOOP(neighbours, float, for (int i = first + 1; i < last; i++) sum += a[i] = a[i - 1] + a[i + 1] + 1) \
    LOOP(mirrored, long, for (int i = 0; i <= last - first; i++) sum += a[last - i] = i) \
    LOOP(fields, struct pair, for (int i = first; i <= last; i++) sum += a[i].values[1] = i) \
    LOOP(column, row, for (int i = first; i <= last; i++) sum += a[i][first < 0 ? 39 : 0] = i) \
    LOOP(stepped, int, for (int i = first * step; i <= last * step; i += step) sum += a[first++] = i) \
    LOOP(twice, int, for (int i = first; i <= last; i++) a[i] = i; for (int i = first; i <= last; i++) sum += a[i]) \
    LOOP(bounded, int, for (int i = first; i <= last; i++) sum += table[i] = i) \
    LOOP(overflowing, int, for (int i = first; i <= last; i++) sum += (INT_MAX - 99 + i) & (INT_MIN + i + step - 3))

#define DEFINE(name, type, code) \
    __attribute__((noinline)) static long name(void *block, int first, int last, int step) { type *a = block; long sum = 0; (void)a; code; return sum; } \
    __attribute__((noinline, optnone)) static long name##_twin(void *block, int first, int last, int step) { type *a = block; long sum = 0; (void)a; code; return sum; }
LOOPS(DEFINE)

#define ROW(name, type, code) {#name, sizeof(type), name, name##_twin},
static const struct loop {
    const char *name;
    size_t size;
    long (*run)(void *, int, int, int), (*twin)(void *, int, int, int);
} loops[] = {LOOPS(ROW){0}};

static volatile int step = 3;

static void compare(const struct loop *loop) {
    int count = 1 + rand() % 100, first = rand() % 2 ? 0 : rand() % count, last = rand() % 2 ? count - 1 : first + rand() % (count - first);
    void *one = calloc(count, loop->size), *other = calloc(count, loop->size);
    if (loop->run(one, first, last, step) != loop->twin(other, first, last, step) || memcmp(one, other, count * loop->size)) {
        printf("%s differs from %d to %d of %d\n", loop->name, first, last, count);
    }
    free(one), free(other);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (const struct loop *loop = loops; loop->name; loop++) {
        for (int i = 0; argc == 1 && i < 300; i++) compare(loop);
        if (argc == 1 || strcmp(argv[1], loop->name)) continue;
        char *block = calloc(100, loop->size);
        MPI_Request request;
        if (argc > 4) MPI_Irecv(block + 50 * loop->size, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
        printf("%ld\n", loop->run(block, atoi(argv[2]), atoi(argv[3]), step));
    }
    puts("ok");
    MPI_Finalize();
}
