// Starting and ending MPI, versions, clocks, memory and the ABI's queries.
#include <stdint.h>

#include "check.h"

#define ROUND_TRIP(Kind, handle) TRUE(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == handle)

static void check_state(int initialized, int finalized) {
    int flags[2], version[2];
    MPI_Initialized(&flags[0]);
    MPI_Finalized(&flags[1]);
    INTS(flags, initialized, finalized);
    MPI_Get_version(&version[0], &version[1]);
    INTS(version, MPI_VERSION, MPI_SUBVERSION);
}

static int number_in(MPI_Info info, const char *key) {
    char text[16];
    return GET(MPI_Info_get, info, key, 15, text) ? atoi(text) : -1;
}

static void abi(void) {
    MPI_Info info;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Abi_get_info(&info);
    ROUND_TRIP(Comm, comm);
    ROUND_TRIP(Info, info);
    ROUND_TRIP(Type, MPI_DOUBLE);
    ROUND_TRIP(Op, MPI_MAX);
    ROUND_TRIP(Request, MPI_REQUEST_NULL);
    MPI_Comm_free(&comm);
#ifdef RMPI_MPI_H // Other libraries need not use the standard ABI.
    int version[2], truth[2];
    MPI_Abi_get_version(&version[0], &version[1]);
    INTS(version, 1, 0);
    TRUE(MPI_Comm_toint(WORLD) == 0x101 && MPI_Type_toint(MPI_INT) == 0x209 && sizeof(MPI_Status) == 32);
    TRUE(number_in(info, "mpi_aint_size") == sizeof(MPI_Aint) && number_in(info, "mpi_count_size") == sizeof(MPI_Count));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    EQ(number_in(info, "mpi_logical_size"), GET(MPI_Type_size, MPI_LOGICAL));
    EQ(number_in(info, "mpi_integer_size"), GET(MPI_Type_size, MPI_INTEGER));
    EQ(number_in(info, "mpi_real_size"), GET(MPI_Type_size, MPI_REAL));
    EQ(number_in(info, "mpi_double_precision_size"), GET(MPI_Type_size, MPI_DOUBLE_PRECISION));
    TRUE(GET(MPI_Abi_get_fortran_booleans, 4, &truth[0], &truth[1]));
    INTS(truth, 1, 0);
    MPI_Info_free(&info);
#endif
}

static void memory(void) {
    MPI_Info hints;
    char *block;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_minimum_memory_alignment", "4096");
    MPI_Alloc_mem(10000, hints, &block);
    EQ((uintptr_t)block % 4096, 0);
    memset(block, me + 1, 10000);
    MPI_Bcast(block, 10000, MPI_CHAR, 0, WORLD);
    EQ(block[9999], 1);
    MPI_Free_mem(block);
    MPI_Info_free(&hints);
}

int main(int argc, char **argv) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int level, main_thread;
    check_state(0, 0);
    int length = GET(MPI_Get_library_version, text);
    TRUE(length > 0 && length == (int)strlen(text));
    EQ(GET(MPI_Init_thread, &argc, &argv, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    locate(WORLD);
    check_state(1, 0);
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&main_thread);
    TRUE(level == MPI_THREAD_MULTIPLE && main_thread);
    length = GET(MPI_Get_processor_name, text);
    TRUE(length > 0 && length == (int)strlen(text));
    TRUE(GET(MPI_Comm_size, MPI_COMM_SELF) == 1 && GET(MPI_Comm_rank, MPI_COMM_SELF) == 0);
    double start = MPI_Wtime();
    TRUE(MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
    while (MPI_Wtime() == start) continue;
    TRUE(MPI_Wtime() > start);
    abi();
    memory();
    MPI_Finalize();
    check_state(1, 1);
    return verdict();
}
