/* User-Level Failure Mitigation, which the standard's data does not have. A handle of mpi_f08 holds one integer,
 * so all three interfaces share these. */
#include "binding.h"

void rmpi_fortran_redirect_shrink(int request, int *into);

/* A program may replace the first name, and then call the second. */
#define NAMES(name, parameters, ...) \
    WEAK void mpix_comm_##name##_ parameters { __VA_ARGS__; } \
    void pmpix_comm_##name##_ parameters { __VA_ARGS__; }
#define DEFINE(name, ...) NAMES(name, __VA_ARGS__) NAMES(name##_f08, __VA_ARGS__)

DEFINE(revoke, (int *comm, int *ierror), CALL(PMPIX_Comm_revoke(TO_C(*comm))))
DEFINE(is_revoked, (int *comm, int *flag, int *ierror), CALL(PMPIX_Comm_is_revoked(TO_C(*comm), flag)))
DEFINE(get_failed, (int *comm, int *group, int *ierror), MAKE(MPI_Group, group, PMPIX_Comm_get_failed(TO_C(*comm), &made)))
DEFINE(ack_failed, (int *comm, int *count, int *acked, int *ierror), CALL(PMPIX_Comm_ack_failed(TO_C(*comm), *count, acked)))
DEFINE(failure_ack, (int *comm, int *ierror), CALL(PMPIX_Comm_failure_ack(TO_C(*comm))))
DEFINE(failure_get_acked, (int *comm, int *group, int *ierror),
       MAKE(MPI_Group, group, PMPIX_Comm_failure_get_acked(TO_C(*comm), &made)))
DEFINE(agree, (int *comm, int *flag, int *ierror), CALL(PMPIX_Comm_agree(TO_C(*comm), flag)))
DEFINE(iagree, (int *comm, int *flag, int *request, int *ierror),
       MAKE(MPI_Request, request, PMPIX_Comm_iagree(TO_C(*comm), flag, &made)))
DEFINE(shrink, (int *comm, int *newcomm, int *ierror), MAKE(MPI_Comm, newcomm, PMPIX_Comm_shrink(TO_C(*comm), &made)))
DEFINE(ishrink, (int *comm, int *newcomm, int *request, int *ierror), MPI_Comm unused;
       MAKE(MPI_Request, request, PMPIX_Comm_ishrink(TO_C(*comm), &unused, &made));
       *newcomm = TO_FORTRAN(MPI_COMM_NULL); if (!error) rmpi_fortran_redirect_shrink(*request, newcomm))
