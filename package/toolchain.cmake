# cmake -B build --toolchain PREFIX/share/rmpi-wasm/toolchain.cmake

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm64)
set(UNIX 1)

set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/mpicc")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/mpicxx")
set(CMAKE_Fortran_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/mpifort")

# With the wrappers as its compilers, FindMPI needs no flags.
set(MPI_C_COMPILER "${CMAKE_C_COMPILER}" CACHE FILEPATH "")
set(MPI_CXX_COMPILER "${CMAKE_CXX_COMPILER}" CACHE FILEPATH "")
set(MPI_Fortran_COMPILER "${CMAKE_Fortran_COMPILER}" CACHE FILEPATH "")
set(MPIEXEC_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/bin/mpiexec" CACHE FILEPATH "")

# For `try_run`, and for tests that name a program without `mpiexec`.
set(CMAKE_CROSSCOMPILING_EMULATOR "${MPIEXEC_EXECUTABLE}" -n 1)

# The machine's own libraries and headers are of no use to a module.
list(APPEND CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/sysroot")
list(APPEND CMAKE_PREFIX_PATH /)
list(APPEND CMAKE_INCLUDE_PATH /include)
list(APPEND CMAKE_LIBRARY_PATH /lib/wasm64-wasip1)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
