// The constants of mpi.h as variables, which is how rsmpi brings them into Rust. See binding.rs.
#include <mpi.h>

const MPI_Comm WORLD = MPI_COMM_WORLD;
const MPI_Datatype INT = MPI_INT, AINT = MPI_AINT;
const MPI_Op MAX = MPI_MAX;
MPI_Comm_copy_attr_function *const DUP_FN = MPI_COMM_DUP_FN;
const int AINT_SIZE = sizeof(MPI_Aint), MULTIPLE = MPI_THREAD_MULTIPLE, SERIALIZED = MPI_THREAD_SERIALIZED;

// A call from C, through the prototype that bindgen reads too.
int strided(MPI_Datatype *type) {
    return MPI_Type_create_hvector(2, 1, 2 * sizeof(int), MPI_INT, type) || MPI_Type_commit(type);
}
