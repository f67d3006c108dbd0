/* Array sections that are not contiguous, as buffers (MPI-5 section 19.1.12). MPI works on a contiguous copy, which
 * lasts until the operation is complete. The compiler's own copy would last only until the call returns. */
#include <stdio.h>
#include <string.h>

#include "binding.h"

struct copy {
    struct copy *next;
    enum completion completion;
    int handle, rank;
    bool is_written, is_active, is_freed;
    size_t bytes;
    /* If it is written, `data` is followed by what it held at the start. */
    char *data;
    CFI_CDESC_T(CFI_MAX_RANK) section;
};

/* The copies of operations that have been started, by their handles. */
enum { BUCKETS = 1021 };
static struct copy *pending[BUCKETS];
int rmpi_fortran_pending_copies;
/* How many of them belong to requests that the program has freed. */
static int freed_copies;

INLINE struct copy **bucket(int handle) { return &pending[(unsigned)handle % BUCKETS]; }

/* Copying back skips the elements that MPI has not changed, since the program may use those meanwhile. */
static void rmpi_fortran_transfer(struct copy *copy, bool is_back) {
    const CFI_cdesc_t *section = (CFI_cdesc_t *)&copy->section;
    CFI_index_t index[CFI_MAX_RANK] = {0};
    size_t size = section->elem_len;
    char *element = section->base_addr;
    for (char *at = copy->data; at < copy->data + copy->bytes; at += size) {
        if (!is_back)
            memcpy(at, element, size);
        else if (memcmp(at, at + copy->bytes, size) != 0)
            memcpy(element, at, size);
        for (int axis = 0; axis < section->rank; axis++) {
            element += section->dim[axis].sm;
            if (++index[axis] < section->dim[axis].extent) break;
            element -= index[axis] * section->dim[axis].sm;
            index[axis] = 0;
        }
    }
    if (!is_back && copy->is_written) memcpy(copy->data + copy->bytes, copy->data, copy->bytes);
}

void *rmpi_fortran_section(const CFI_cdesc_t *buffer, enum access access, const char *function, struct copy **copies) {
    /* An assumed-size array has a last extent of -1, and is contiguous. */
    CFI_index_t bytes = buffer->elem_len;
    bool is_contiguous = true;
    for (int axis = 0; axis < buffer->rank; axis++) {
        is_contiguous &= buffer->dim[axis].extent == 1 || buffer->dim[axis].sm == bytes;
        bytes *= buffer->dim[axis].extent;
    }
    if (is_contiguous || bytes <= 0 || !buffer->base_addr) return buffer->base_addr;
    if (access == NEEDS_CONTIGUOUS) {
        char message[200];
        snprintf(message, sizeof message, "%s: the buffer is an array section that is not contiguous", function);
        rmpi_libc_fail(MPI_ERR_BUFFER, message);
    }
    struct copy *copy = rmpi_fortran_allocate(sizeof *copy);
    *copy = (struct copy){.next = *copies, .is_written = access == WRITES, .bytes = bytes};
    copy->data = rmpi_fortran_allocate(copy->is_written ? 2 * bytes : bytes);
    memcpy(&copy->section, buffer, sizeof *buffer + buffer->rank * sizeof *buffer->dim);
    rmpi_fortran_transfer(copy, false);
    *copies = copy;
    return copy->data;
}

void rmpi_fortran_check_section(const CFI_cdesc_t *buffer, struct copy *copies, MPI_Count count, int datatype, const char *function) {
    MPI_Count lower, extent, true_extent;
    if (((CFI_cdesc_t *)&copies->section)->base_addr != buffer->base_addr || count <= 0 || TO_C(datatype) == MPI_DATATYPE_NULL) return;
    if (PMPI_Type_get_extent_c(TO_C(datatype), &lower, &extent) || PMPI_Type_get_true_extent_c(TO_C(datatype), &lower, &true_extent)) return;
    MPI_Count reach = lower + (count - 1) * extent + true_extent;
    if (reach <= (MPI_Count)copies->bytes) return;
    char message[400];
    snprintf(message, sizeof message,
             "%s: the count and the datatype span %ld bytes, and the array section has %zu. MPI sees a section's elements "
             "side by side: with a datatype that has gaps of its own, pass the first element",
             function, reach, copies->bytes);
    rmpi_libc_fail(MPI_ERR_BUFFER, message);
}

INLINE void release(struct copy *copy) { free(copy->data), free(copy); }

void rmpi_fortran_copy_back(struct copy *copies) {
    for (struct copy *copy; (copy = copies); release(copy)) {
        if (copy->is_written) rmpi_fortran_transfer(copy, true);
        copies = copy->next;
    }
}

/* Copies back for the operations on this handle, and unless they can be started again forgets them. */
static void rmpi_fortran_finish(bool is_request, int handle, int rank, bool forgets) {
    __sys_lock();
    for (struct copy **link = bucket(handle), *copy; (copy = *link);) {
        bool is_meant = copy->handle == handle && (copy->completion <= BY_PERSISTENT_REQUEST) == is_request &&
                        (rank == MPI_ANY_SOURCE || copy->rank == rank);
        if (is_meant && copy->is_active && copy->is_written) rmpi_fortran_transfer(copy, true);
        copy->is_active &= !is_meant;
        if (is_meant && forgets) {
            *link = copy->next;
            rmpi_fortran_pending_copies--, freed_copies -= copy->is_freed;
            release(copy);
        } else {
            link = &copy->next;
        }
    }
    __sys_unlock();
}

void rmpi_fortran_complete(int handle, int rank) { rmpi_fortran_finish(false, handle, rank, true); }

INLINE bool is_complete(int request) {
    int flag = 0;
    PMPI_Request_get_status(TO_C(request), &flag, MPI_STATUS_IGNORE);
    return flag;
}

INLINE bool is_of_request(const struct copy *copy, int request) { return copy->handle == request && copy->completion <= BY_PERSISTENT_REQUEST; }

/* Whether the request has a copy that MPI may be using. */
static bool rmpi_fortran_is_active(int request) {
    bool is_active = false;
    __sys_lock();
    for (struct copy *copy = *bucket(request); copy; copy = copy->next) is_active |= is_of_request(copy, request) && copy->is_active;
    __sys_unlock();
    return is_active;
}

void rmpi_fortran_update(int request, MPI_Request now) {
    bool is_gone = now == MPI_REQUEST_NULL;
    if (is_gone || (rmpi_fortran_is_active(request) && is_complete(request))) rmpi_fortran_finish(true, request, MPI_ANY_SOURCE, is_gone);
}

bool rmpi_fortran_free_later(MPI_Request *request) {
    int handle = TO_FORTRAN(*request);
    if (!rmpi_fortran_is_active(handle) || is_complete(handle)) return false;
    __sys_lock();
    for (struct copy *copy = *bucket(handle); copy; copy = copy->next)
        if (is_of_request(copy, handle)) copy->is_freed = true, freed_copies++;
    __sys_unlock();
    *request = MPI_REQUEST_NULL;
    return true;
}

/* Looks at one request a call, so that the cost of a call stays small however many are pending. */
static void rmpi_fortran_free_completed(void) {
    static unsigned next;
    int handle = 0;
    __sys_lock();
    for (int tries = 0; freed_copies > 0 && tries < BUCKETS && !handle; tries++)
        for (struct copy *copy = pending[next++ % BUCKETS]; copy; copy = copy->next)
            if (copy->is_freed) handle = copy->handle;
    __sys_unlock();
    if (!handle || !is_complete(handle)) return;
    rmpi_fortran_finish(true, handle, MPI_ANY_SOURCE, true);
    PMPI_Request_free(&(MPI_Request){TO_C(handle)});
}

void rmpi_fortran_keep(struct copy *copies, enum completion completion, int handle, int rank) {
    /* Twice, so that freed requests go away faster than a program can add them. */
    rmpi_fortran_free_completed(), rmpi_fortran_free_completed();
    __sys_lock();
    for (struct copy *copy; (copy = copies); rmpi_fortran_pending_copies++) {
        copies = copy->next;
        copy->completion = completion, copy->handle = handle, copy->rank = rank;
        copy->is_active = completion != BY_PERSISTENT_REQUEST;
        copy->next = *bucket(handle), *bucket(handle) = copy;
    }
    __sys_unlock();
}

void rmpi_fortran_restart(int request) {
    __sys_lock();
    for (struct copy *copy = *bucket(request); copy; copy = copy->next)
        if (is_of_request(copy, request) && !copy->is_active) rmpi_fortran_transfer(copy, false), copy->is_active = true;
    __sys_unlock();
}
