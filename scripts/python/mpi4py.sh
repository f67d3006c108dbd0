# Usage: mpi4py.sh OUT MPI4PY CPYTHON PATCH     (from python.sh, in an empty folder)
# Builds mpi4py's one extension module as a static library.
out=$1
cp -R "$2" mpi4py
cd mpi4py
patch --quiet -p1 <"$4"
python3.13 conf/cythonize.py

# mpi4py has a substitute for each name of MPI's that it is not told of.
grep -oE '\bMPIX?_\w+' "$(dirname "$RMPI_WASM")/../share/rmpi-wasm/include/mpi.h" | sort -u |
    sed 's/.*/#define PyMPI_HAVE_& 1/' >src/lib-mpi/pympiconf.h
guest-cc -fdelete-null-pointer-checks -ftrivial-auto-var-init=uninitialized -DNDEBUG -DHAVE_PYMPICONF_H -Wno-type-safety -I"$3/include" -Isrc -c src/mpi4py/MPI.c -o MPI.o
"$AR" rcs "$out/lib/mpi4py.MPI.a" MPI.o

(cd src && find mpi4py -name '*.py' -o -name MPI.pyi | xargs tar -c) | tar -x -C "$out/python"
cp LICENSE.rst "$out/licences/mpi4py.txt"
