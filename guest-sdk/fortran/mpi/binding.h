/* What the generated bindings call to turn Fortran's arguments into C's. Every name starts with
 * `rmpi_fortran_`, by which reports know that it is no code of the program's. */
#include <ISO_Fortran_binding.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#include "host.h"

#define INLINE static inline __attribute__((always_inline, unused))

/* A Fortran handle is the value of the C one. */
#define TO_C(handle) ((void *)(uintptr_t)(unsigned)(handle))
#define TO_FORTRAN(handle) ((int)(uintptr_t)(handle))

/* For the procedures that are written by hand. */
#define CALL(call) \
    int error = call; \
    if (ierror) *ierror = error

/* The call makes the handle `made`, of this type. */
#define MAKE(Type, into, call) \
    Type made = TO_C(*into); \
    CALL(call); \
    *into = TO_FORTRAN(made)

/* Ends the job if there is no memory. */
void *rmpi_fortran_allocate(size_t bytes);
/* In ../runtime/endings.cpp */
void rmpi_fortran_flush_units(void);

/* constants.c: Fortran's special constants are COMMON blocks, known by their addresses. */

extern int rmpi_bottom_, rmpi_in_place_, rmpi_buffer_automatic_, rmpi_errcodes_ignore_, rmpi_unweighted_, rmpi_weights_empty_;
extern char rmpi_argv_null_, rmpi_argvs_null_;

INLINE void *buffer_in_c(void *buffer) {
    return buffer == &rmpi_in_place_ ? MPI_IN_PLACE : buffer == &rmpi_bottom_ ? MPI_BOTTOM : buffer == &rmpi_buffer_automatic_ ? MPI_BUFFER_AUTOMATIC : buffer;
}

INLINE MPI_Status *status_in_c(void *status) { return status == MPI_F_STATUS_IGNORE || status == MPI_F_STATUSES_IGNORE ? NULL : status; }

INLINE int *weight_in_c(int *weights) {
    return weights == &rmpi_unweighted_ ? MPI_UNWEIGHTED : weights == &rmpi_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

INLINE int *error_codes_in_c(int *codes) { return codes == &rmpi_errcodes_ignore_ ? MPI_ERRCODES_IGNORE : codes; }

/* handles.c: arrays of handles */

struct handles {
    void **items, *few[32];
    int count;
};

/* Returns the array in C's form. */
void *rmpi_fortran_widen(struct handles *copy, const int *handles, int count);
/* Frees the copy, having stored it unless `handles` is null. */
void rmpi_fortran_narrow(struct handles *copy, int *handles);
/* The lengths of the arrays of datatypes of MPI_Alltoallw and MPI_Neighbor_alltoallw. */
int rmpi_fortran_peers(int comm);
int rmpi_fortran_neighbors(int comm, bool sources);
bool rmpi_fortran_is_root(int root, int comm);

/* strings.c: each result is one block, for `free`. */

char *rmpi_fortran_string(const char *text, size_t length, bool keeps_leading_blanks);
/* Room for any string that MPI gives out. It starts as `text`, so that a call which writes none changes nothing. */
char *rmpi_fortran_room(const char *text, size_t length);
/* Stores the string, padded with blanks, and frees it. */
void rmpi_fortran_store_string(char *string, char *text, size_t length);
char **rmpi_fortran_commands(const char *commands, size_t length, int count);
/* For an array with a row for each of `count` commands, which ends at its first blank string. */
char ***rmpi_fortran_argument_lists(const char *words, size_t length, int count);

/* sections.c: buffers that are not contiguous */

struct copy;
enum access { READS, WRITES, NEEDS_CONTIGUOUS };
enum completion { BY_REQUEST, BY_PERSISTENT_REQUEST, BY_WINDOW_OR_FILE };
extern int rmpi_fortran_pending_copies;

void *rmpi_fortran_section(const CFI_cdesc_t *buffer, enum access access, const char *function, struct copy **copies);
/* Ends the job if the latest copy is too small for a call's count and datatype. */
void rmpi_fortran_check_section(const CFI_cdesc_t *buffer, struct copy *copies, MPI_Count count, int datatype, const char *function);
/* After a blocking call, or one that has failed. */
void rmpi_fortran_copy_back(struct copy *copies);
/* After a call that has started an operation. `rank` is the target in a window. */
void rmpi_fortran_keep(struct copy *copies, enum completion completion, int handle, int rank);
void rmpi_fortran_restart(int request);
/* After a call that may have completed a request, and then changed it to `now`. */
void rmpi_fortran_update(int request, MPI_Request now);
/* After a call that completes all operations on a window or file, or those on one target. */
void rmpi_fortran_complete(int handle, int rank);
/* Whether MPI is still using a copy for the request, which is then freed once it is complete. */
bool rmpi_fortran_free_later(MPI_Request *request);

/* The buffer's address, or that of a contiguous copy, which is added to `copies`. */
INLINE void *address_of(const CFI_cdesc_t *buffer, enum access access, const char *function, struct copy **copies) {
    bool is_plain = buffer->rank == 0 || (buffer->rank == 1 && buffer->dim[0].sm == (CFI_index_t)buffer->elem_len);
    return is_plain ? buffer->base_addr : rmpi_fortran_section(buffer, access, function, copies);
}

/* callbacks.c, and guest-sdk/c/src/fortran.rs */

enum owner { OF_COMM, OF_TYPE, OF_WIN, OF_MPI_1 };
int rmpi_fortran_create_keyval(enum owner owner, void *copy, void *delete, int *keyval, MPI_Aint state);
int rmpi_fortran_set_attr(enum owner owner, void *handle, int keyval, MPI_Aint value);
int rmpi_fortran_get_attr(enum owner owner, void *handle, int keyval, void *value, int *flag);
/* C's constant for a predefined callback, or else the function itself. */
void *rmpi_fortran_callback(void *function);
int rmpi_fortran_Grequest_start(void *query, void *free, void *cancel, MPI_Aint *state, MPI_Request *request);
int rmpi_fortran_Register_datarep(const char *name, void *read, void *write, void *extent, MPI_Aint state);
