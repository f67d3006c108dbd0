// The reducing collectives in every form, with the predefined operations and the user's own.
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "forms.h"

// x -> scale * x + shift. Composing such maps does not commute.
typedef struct { unsigned scale, shift; } Map;

static Map after(Map first, Map second) { return (Map){first.scale * second.scale, first.shift * second.scale + second.shift}; }
static MPI_Datatype map_type;

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    // The function may call MPI, and gets the program's own handle.
    TRUE(*type == map_type && GET(MPI_Type_size, *type) == sizeof(Map));
    FOR(i, *count) ((Map *)inout)[i] = after(((Map *)in)[i], ((Map *)inout)[i]);
}

static void add_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    FOR(i, 2 * *count) ((unsigned *)inout)[i] += ((unsigned *)in)[i];
}

static MPI_Op op, composition;

static Map operand(int rank, int i) { return (Map){2 * rank + 3, rank + i}; }

static void expect(int line, const Map *got, int count, int first_item, int end_rank) {
    FOR(i, count) {
        Map want = operand(0, first_item + i);
        for (int rank = 1; rank < end_rank; rank++) {
            Map more = operand(rank, first_item + i);
            want = op == composition ? after(want, more) : (Map){want.scale + more.scale, want.shift + more.shift};
        }
        same(line, "the scale", got[i].scale, want.scale);
        same(line, "the shift", got[i].shift, want.shift);
    }
}

static void reductions(int count, int root, int in_place) {
    // `MPI_SUM` takes a map as two numbers.
    int per = op == MPI_SUM ? 2 : 1, n = per * count, room = ranks * (count + 1);
    MPI_Datatype type = op == MPI_SUM ? MPI_UNSIGNED : map_type;
    Map *out = malloc(room * sizeof *out), *in = malloc(room * sizeof *in);
    const void *send = in_place ? MPI_IN_PLACE : out;
    FOR(i, room) out[i] = operand(me, i);
#define RESET() (in_place ? memcpy(in, out, room * sizeof *in) : memset(in, 0, room * sizeof *in))

    RESET();
    CALL(Reduce, reduce, me == root ? send : out, me == root ? in : NULL, n, type, op, root, WORLD);
    if (me == root) expect(__LINE__, in, count, 0, ranks);
    RESET();
    CALL(Allreduce, allreduce, send, in, n, type, op, WORLD);
    expect(__LINE__, in, count, 0, ranks);
    RESET();
    CALL(Scan, scan, send, in, n, type, op, WORLD);
    expect(__LINE__, in, count, 0, me + 1);
    RESET();
    CALL(Exscan, exscan, send, in, n, type, op, WORLD);
    if (me > 0) expect(__LINE__, in, count, 0, me);
    RESET();
    CALL(Reduce_scatter_block, reduce_scatter_block, send, in, n, type, op, WORLD);
    expect(__LINE__, in, count, me * count, ranks);
    RESET();
    ARRAYS(counts, MPI_Count, ranks, per * (count + peer % 2));
    CALL(Reduce_scatter, reduce_scatter, send, in, BY_WIDTH(counts), type, op, WORLD);
    expect(__LINE__, in, count + me % 2, me * count + me / 2, ranks);

    FOR(i, room) EQ(out[i].shift, me + i);
    FOR(i, count) out[i] = operand(0, i), in[i] = operand(1, i);
    MPI_Reduce_local(out, in, n, type, op);
    expect(__LINE__, in, count, 0, 2);
    free(out), free(in);
}

// `value` is an expression of the rank `r`; `combine` is one of the running result `a` and the next value `b`.
#define OPERATION(T, type, op, value, combine) do { \
    int r = me; \
    T mine = (value), got, a; \
    MPI_Allreduce(&mine, &got, 1, type, op, WORLD); \
    for (r = 0, a = (value), r = 1; r < ranks; r++) { T b = (value); a = (combine); } \
    same(__LINE__, #op " on " #type " being right", got == a, 1); \
} while (0)

#define ARITHMETIC(T, type, value) OPERATION(T, type, MPI_SUM, value, a + b); OPERATION(T, type, MPI_PROD, r < 3 ? value : 1, a * b)
#define ORDERED(T, type) ARITHMETIC(T, type, r + 1); \
    OPERATION(T, type, MPI_MIN, (T)(r % 3 - 1), a < b ? a : b); OPERATION(T, type, MPI_MAX, (T)(r % 3 - 1), a > b ? a : b)
#define LOGICAL(T, type) OPERATION(T, type, MPI_LAND, r != 2, a && b); \
    OPERATION(T, type, MPI_LOR, r == 2, a || b); OPERATION(T, type, MPI_LXOR, r != 1, !a != !b)
#define BITWISE(T, type) OPERATION(T, type, MPI_BAND, ~(1 << r % 7), a & b); \
    OPERATION(T, type, MPI_BOR, 1 << r % 7, a | b); OPERATION(T, type, MPI_BXOR, 3 * r + 1, a ^ b)
#define INTEGER(T, type) ORDERED(T, type); LOGICAL(T, type); BITWISE(T, type)

// Ties go to the lowest index.
#define LOCATED(T, type) do { \
    struct { T value; int index; } mine[2] = {{me % 2, me}, {me / 2, me}}, got[2]; \
    MPI_Allreduce(mine, got, 2, type, MPI_MAXLOC, WORLD); \
    TRUE(got[0].index == (ranks > 1) && got[1].value == (ranks - 1) / 2 && got[1].index == (ranks - 1) / 2 * 2); \
    MPI_Allreduce(mine, got, 2, type, MPI_MINLOC, WORLD); \
    TRUE(got[0].value == 0 && got[0].index == 0 && got[1].index == 0); \
} while (0)

static void predefined(void) {
    INTEGER(signed char, MPI_SIGNED_CHAR);
    INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    INTEGER(short, MPI_SHORT);
    INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
    INTEGER(int, MPI_INT);
    INTEGER(unsigned, MPI_UNSIGNED);
    INTEGER(long, MPI_LONG);
    INTEGER(unsigned long, MPI_UNSIGNED_LONG);
    INTEGER(long long, MPI_LONG_LONG);
    INTEGER(uint64_t, MPI_UINT64_T);
    ORDERED(MPI_Aint, MPI_AINT);
    ORDERED(MPI_Count, MPI_COUNT);
    ORDERED(float, MPI_FLOAT);
    ORDERED(double, MPI_DOUBLE);
    ORDERED(long double, MPI_LONG_DOUBLE);
    ARITHMETIC(float complex, MPI_C_FLOAT_COMPLEX, r + 2 * I);
    ARITHMETIC(double complex, MPI_C_DOUBLE_COMPLEX, r + 2 * I);
    ARITHMETIC(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, r + 2 * I);
    LOGICAL(bool, MPI_C_BOOL);
    BITWISE(unsigned char, MPI_BYTE);
    LOCATED(short, MPI_SHORT_INT);
    LOCATED(int, MPI_2INT);
    LOCATED(long, MPI_LONG_INT);
    LOCATED(float, MPI_FLOAT_INT);
    LOCATED(double, MPI_DOUBLE_INT);
    LOCATED(long double, MPI_LONG_DOUBLE_INT);
}

// A wait for something else applies the function, even after the op was freed.
static void progress_elsewhere(void) {
    Map mine = operand(me, 0), got;
    MPI_Request request;
    MPI_Op doomed;
    MPI_Op_create(compose, 0, &doomed);
    MPI_Iallreduce(&mine, &got, 1, map_type, doomed, WORLD, &request);
    MPI_Op_free(&doomed);
    if (me > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (next > 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    op = composition;
    expect(__LINE__, &got, 1, 0, ranks);
}

int main(void) {
    begin();
    MPI_Op addition;
    MPI_Type_contiguous(2, MPI_UNSIGNED, &map_type);
    MPI_Type_commit(&map_type);
    MPI_Op_create(compose, 0, &composition);
    MPI_Op_create_c(add_large, 1, &addition);
    TRUE(!GET(MPI_Op_commutative, composition) && GET(MPI_Op_commutative, addition) && GET(MPI_Op_commutative, MPI_SUM));
    MPI_Op ops[] = {MPI_SUM, composition, addition};
    for (form = 0; form < FORMS; form++) FOR(size, LENGTH(COUNTS)) FOR(which, 3) FOR(in_place, 2) {
        op = ops[which];
        if (COUNTS[size] < LARGEST || form == BLOCKING) reductions(COUNTS[size], (form + size) % ranks, in_place);
    }
    predefined();
    progress_elsewhere();
    MPI_Type_free(&map_type), MPI_Op_free(&composition), MPI_Op_free(&addition);
    return end();
}
