/* Fortran's callbacks take every argument by reference, and give their error code in the last one. Reduction
 * functions and error handlers need nothing here: C passes them addresses too. */
#include "binding.h"

/* The predefined callbacks, which a program may also call itself. MPI-1's take default integers. */
#define DEFINE_PREDEFINED(prefix, Value) \
    void prefix##_dup_fn_(int *object, int *keyval, Value *state, Value *value, Value *copy, int *flag, int *ierror) { \
        *copy = *value, *flag = true, *ierror = MPI_SUCCESS; \
    } \
    void prefix##_null_copy_fn_(int *object, int *keyval, Value *state, Value *value, Value *copy, int *flag, int *ierror) { \
        *flag = false, *ierror = MPI_SUCCESS; \
    } \
    void prefix##_null_delete_fn_(int *object, int *keyval, Value *value, Value *state, int *ierror) { *ierror = MPI_SUCCESS; }

DEFINE_PREDEFINED(mpi_comm, MPI_Aint)
DEFINE_PREDEFINED(mpi_type, MPI_Aint)
DEFINE_PREDEFINED(mpi_win, MPI_Aint)
DEFINE_PREDEFINED(mpi, int)

/* Only their addresses have a meaning. */
void mpi_conversion_fn_null_(void *user, int *datatype, int *count, void *file, MPI_Offset *position, MPI_Aint *state, int *ierror) {
    *ierror = MPI_ERR_CONVERSION;
}

void mpi_conversion_fn_null_c_(void *user, int *datatype, MPI_Count *count, void *file, MPI_Offset *position, MPI_Aint *state, int *ierror) {
    *ierror = MPI_ERR_CONVERSION;
}

void *rmpi_fortran_callback(void *function) {
    if (function == mpi_comm_dup_fn_ || function == mpi_type_dup_fn_ || function == mpi_win_dup_fn_ || function == mpi_dup_fn_)
        return MPI_COMM_DUP_FN;
    return function == mpi_conversion_fn_null_ || function == mpi_conversion_fn_null_c_ ? NULL : function;
}

/* As in MPICH and Open MPI, the callbacks get the program's own variable, which they may change. */
struct grequest {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *ierror);
    void (*free)(MPI_Aint *state, int *ierror);
    void (*cancel)(MPI_Aint *state, int *complete, int *ierror);
    MPI_Aint *state;
};

static int rmpi_fortran_query(void *state, MPI_Status *status) {
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->query(request->state, status, &error);
    return error;
}

static int rmpi_fortran_free(void *state) {
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->free(request->state, &error);
    free(request);
    return error;
}

static int rmpi_fortran_cancel(void *state, int complete) {
    struct grequest *request = state;
    int error = MPI_SUCCESS;
    request->cancel(request->state, &complete, &error);
    return error;
}

int rmpi_fortran_Grequest_start(void *query_fn, void *free_fn, void *cancel_fn, MPI_Aint *state, MPI_Request *request) {
    struct grequest *callbacks = rmpi_fortran_allocate(sizeof *callbacks);
    *callbacks = (struct grequest){query_fn, free_fn, cancel_fn, state};
    int error = PMPI_Grequest_start(rmpi_fortran_query, rmpi_fortran_free, rmpi_fortran_cancel, callbacks, request);
    if (error) free(callbacks);
    return error;
}

/* A function that takes a default integer as its count reads the first half of this one. */
typedef void conversion(void *user, MPI_Datatype *datatype, MPI_Count *count, void *file, MPI_Offset *position, MPI_Aint *state, int *ierror);

struct datarep {
    conversion *read, *write;
    void (*extent)(MPI_Datatype *datatype, MPI_Aint *extent, MPI_Aint *state, int *ierror);
    MPI_Aint state;
};

#define DEFINE_CONVERSION(which) \
    static int rmpi_fortran_##which(void *user, MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position, void *state) { \
        struct datarep *datarep = state; \
        int error = MPI_SUCCESS; \
        datarep->which(user, &datatype, &count, file, &position, &datarep->state, &error); \
        return error; \
    }

DEFINE_CONVERSION(read)
DEFINE_CONVERSION(write)

static int rmpi_fortran_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    struct datarep *datarep = state;
    int error = MPI_SUCCESS;
    datarep->extent(&datatype, extent, &datarep->state, &error);
    return error;
}

int rmpi_fortran_Register_datarep(const char *name, void *read, void *write, void *extent, MPI_Aint state) {
    struct datarep *datarep = rmpi_fortran_allocate(sizeof *datarep);
    *datarep = (struct datarep){read, write, extent, state};
    int error = PMPI_Register_datarep_c(name, read ? rmpi_fortran_read : NULL, write ? rmpi_fortran_write : NULL, rmpi_fortran_extent, datarep);
    if (error) free(datarep);
    return error;
}
