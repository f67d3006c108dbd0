// How a long message is copied depends on where its two buffers lie within their pages. What arrives does not.
#include "check.h"

enum { PAGE = 4096, ROWS = 3, ROOM = 64 * PAGE, UNTOUCHED = 255 };
static _Alignas(PAGE) unsigned char out[ROOM], in[ROOM];

static int sent(int rank, int at) { return (at + rank) % 251; }

// Rows that are `width` apart have no gaps.
static void exchange(int shift, int width, int pitch) {
    MPI_Datatype rows;
    MPI_Type_vector(ROWS, width, pitch, MPI_BYTE, &rows);
    MPI_Type_commit(&rows);
    memset(in, UNTOUCHED, ROOM);
    MPI_Sendrecv(out, 1, rows, next, 0, in + shift, 1, rows, previous, 0, WORLD, MPI_STATUS_IGNORE);
    FOR(i, ROOM) {
        int at = i - shift, is_in_a_row = at >= 0 && at < ROWS * pitch && at % pitch < width;
        EQ(in[i], is_in_a_row ? sent(previous, at) : UNTOUCHED);
    }
    MPI_Type_free(&rows);
}

int main(void) {
    begin();
    const int shifts[] = {0, 1, 16, 31, 32}, widths[] = {683, 2048, 2049, 8192, 70001};
    FOR(i, ROOM) out[i] = sent(me, i);
    FOR(s, LENGTH(shifts)) FOR(w, LENGTH(widths)) {
        exchange(shifts[s], widths[w], widths[w]);
        exchange(shifts[s], widths[w], widths[w] + 5);
    }
    return end();
}
