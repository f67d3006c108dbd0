// Calls a collective in the current one of its six forms.
#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, LARGE_BLOCKING, LARGE_NONBLOCKING, LARGE_PERSISTENT, FORMS };
static int form;
static MPI_Request pending;

static inline void complete_pending(void) {
    if (form % 3 == PERSISTENT) MPI_Start(&pending);
    if (form % 3 != BLOCKING) MPI_Wait(&pending, MPI_STATUS_IGNORE);
    if (form % 3 == PERSISTENT) MPI_Request_free(&pending);
}

#define THREE_FORMS(Name, name, suffix, ...) do { \
    if (form % 3 == BLOCKING) MPI_##Name##suffix(__VA_ARGS__); \
    if (form % 3 == NONBLOCKING) MPI_I##name##suffix(__VA_ARGS__, &pending); \
    if (form % 3 == PERSISTENT) MPI_##Name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &pending); \
    complete_pending(); \
} while (0)

// Arguments say `BY_WIDTH(name)` for arrays that exist as `name` and, in wider types, as `name_c`.
#define BY_WIDTH(name) (form < LARGE_BLOCKING ? (void *)name : (void *)name##_c)
#define CALL(Name, name, ...) do { \
    if (form < LARGE_BLOCKING) THREE_FORMS(Name, name, , __VA_ARGS__); \
    else THREE_FORMS(Name, name, _c, __VA_ARGS__); \
} while (0)

// Declares such a pair of arrays, with an expression of `peer` for each entry.
#define ARRAYS(name, Wide, length, value) \
    int name[(length) + 1]; \
    Wide name##_c[(length) + 1]; \
    FOR(peer, length) name##_c[peer] = name[peer] = (value)
