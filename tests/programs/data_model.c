// The sizes, the layouts and the habits of x86-64 Linux.
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <time.h>

#include "check.h"

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8 && sizeof(size_t) == 8 && sizeof(MPI_Aint) == 8, "LP64");
_Static_assert(_Generic((int64_t)0, long: 1) && _Generic((intmax_t)0, long: 1) && _Generic((time_t)0, long: 1), "as in glibc");
_Static_assert(sizeof(struct stat) == 144 && sizeof(struct tm) == 56 && sizeof(struct sigaction) == 152, "as in glibc");
_Static_assert(ENOENT == 2 && EAGAIN == 11 && SIGUSR1 == 10 && CLOCKS_PER_SEC == 1000000, "Linux's numbers");

static void long_sums(void) {
    long part = 0, sum, factors = 1, factorial;
    for (long i = me + 1; i <= 1000000; i += ranks) part += i;
    for (long i = me + 1; i <= 20; i += ranks) factors *= i;
    MPI_Allreduce(&part, &sum, 1, MPI_LONG, MPI_SUM, WORLD);
    MPI_Allreduce(&factors, &factorial, 1, MPI_LONG, MPI_PROD, WORLD);
    EQ(sum, 500000500000);
    EQ(factorial, 2432902008176640000);

    struct { long value; int rank; } own = {atol("10000000000") + me, me}, largest;
    MPI_Allreduce(&own, &largest, 1, MPI_LONG_INT, MPI_MAXLOC, WORLD);
    TRUE(largest.value == 9999999999 + ranks && largest.rank == ranks - 1);

    size_t sizes[2] = {me == 0 ? SIZE_MAX : 0, me == 0 ? 9 : 0};
    MPI_Bcast(sizes, 2, MPI_UNSIGNED_LONG, 0, WORLD);
    TRUE(sizes[0] == SIZE_MAX && sizes[1] == 9);
}

static char line[200];

static const char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return line;
}

struct small { float x; };
struct large { char text[20]; };

static double mixed(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    double sum = va_arg(arguments, struct small).x;
    sum += va_arg(arguments, int);
    sum += va_arg(arguments, long double);
    sum += va_arg(arguments, struct large).text[19];
    while (count--) sum += va_arg(arguments, int);
    va_end(arguments);
    return sum;
}

static void variable_arguments(void) {
    long rows = 11, columns = 22;
    TEXT(formatted("%d %d %d %ld %lu", rows, columns, 33, 44, 4000000000u), "11 22 33 44 4000000000");
    TEXT(formatted("%d %d %s %.1f %c%c", sizeof(double), strlen("abc"), "x", 1.5, 'o', 'k'), "8 3 x 1.5 ok");
    EQ(mixed(3, (struct small){1}, 20, 300.0L, (struct large){.text[19] = 4}, 5000, 60000L, 700000), 765325);
}

static int copied(MPI_Comm comm, int keyval, void *state, void *value, void *copy, int *flag) {
    *(intptr_t *)copy = (intptr_t)value + (intptr_t)state, *flag = 1;
    return MPI_SUCCESS;
}

// The library has handles and addresses in 32 bits, and must neither cut these nor leave half of one unset.
static void values_of_64_bits(void) {
    MPI_Comm parent, child;
    MPI_Request requests[2];
    memset(&parent, 0xff, sizeof parent), memset(requests, 0xff, sizeof requests);
    MPI_Comm_dup(WORLD, &parent);
    MPI_Irecv(NULL, 0, MPI_INT, previous, 0, parent, &requests[0]);
    MPI_Isend(NULL, 0, MPI_INT, next, 0, parent, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    TRUE(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);

    MPI_Fint number = MPI_Comm_c2f(parent);
    TRUE(MPI_Comm_f2c(number) == parent && MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);

    int keyval, found;
    intptr_t value;
    MPI_Comm_create_keyval(copied, MPI_COMM_NULL_DELETE_FN, &keyval, (void *)(1L << 40));
    MPI_Comm_set_attr(parent, keyval, (void *)-5L);
    MPI_Comm_dup(parent, &child);
    MPI_Comm_get_attr(child, keyval, &value, &found);
    EQ(value, (1L << 40) - 5);

    MPI_Datatype sparse;
    MPI_Aint lower, extent;
    MPI_Type_create_hvector(2, 1, 1L << 36, MPI_INT, &sparse);
    MPI_Type_get_extent(sparse, &lower, &extent);
    EQ(extent, (1L << 36) + 4);

    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    FAILS(MPI_Send((char *)&value + (1L << 32), 1, MPI_INT, next, 0, parent), MPI_ERR_BUFFER);
    FAILS(MPI_Send(&value, 1, (MPI_Datatype)((intptr_t)MPI_INT + (1L << 32)), next, 0, parent), MPI_ERR_TYPE);

    MPI_Win window;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, window);
    FAILS(MPI_Put(&found, 1, MPI_INT, me, 1L << 32, 1, MPI_INT, window), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, window);

    MPI_Win_free(&window), MPI_Type_free(&sparse), MPI_Comm_free(&child), MPI_Comm_free(&parent), MPI_Comm_free_keyval(&keyval);
}

static void add(int *in, int *inout, int *length) { FOR(i, *length) inout[i] += in[i]; }

static void an_op_of_another_type(void) {
    MPI_Op op;
    int sum;
    MPI_Op_create((MPI_User_function *)add, 1, &op);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, op, WORLD);
    EQ(sum, ranks);
    MPI_Op_free(&op);
}

int main(void) {
    begin();
    long_sums();
    variable_arguments();
    values_of_64_bits();
    an_op_of_another_type();
    return end();
}
