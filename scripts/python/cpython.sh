# Usage: cpython.sh OUT CPYTHON ZLIB BZIP2     (from python.sh, in an empty folder)
# Builds CPython with all of its modules linked in, as for Linux.
out=$1
cp -R "$2" cpython && cp -R "$3" zlib && cp -R "$4" bzip2

ls zlib/{adler32,compress,crc32,deflate,inffast,inflate,inftrees,trees,uncompr,zutil}.c \
    bzip2/{blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c |
    xargs -I {} -P "$JOBS" guest-cc -w -c {} -o {}.o
"$AR" rcs "$out/lib/libz.a" zlib/*.o
"$AR" rcs "$out/lib/libbz2.a" bzip2/*.o

# What `configure` cannot find out without running a program, and what the C library declares but a rank
# cannot do: Python then takes another way, or lacks the function, as programs expect of such a system.
answers=(ac_cv_file__dev_ptmx=no ac_cv_file__dev_ptc=no ac_cv_buggy_getaddrinfo=no ac_cv_pthread_is_default=yes
    ac_cv_aligned_required=no ac_cv_working_tzset=yes ac_cv_broken_sem_getvalue=no ac_cv_pthread_system_supported=no
    ac_cv_header_sys_xattr_h=no ac_cv_wchar_t_signed=yes ac_cv_rshift_extends_sign=yes ax_cv_c_float_words_bigendian=no)
for name in dlopen vfork posix_spawn posix_spawnp sigaltstack sendfile copy_file_range mremap \
    close_range closefrom fdwalk memfd_create eventfd timerfd_create epoll_create epoll_create1; do
    answers+=("ac_cv_func_$name=no")
done
for name in _ctypes _curses _curses_panel _dbm _gdbm _hashlib _lzma _sqlite3 _ssl _tkinter _uuid readline syslog \
    _interpchannels _interpqueues _interpreters xxlimited xxlimited_35; do
    answers+=("py_cv_module_$name=n/a")
done

cd cpython
# Computed jumps become a slower kind of switch in WebAssembly.
./configure --host=wasm64-unknown-linux-musl --build="$(./config.guess)" --prefix=/usr --with-build-python=python3.13 \
    --disable-shared --disable-test-modules --disable-ipv6 --without-computed-gotos --without-mimalloc --without-ensurepip \
    --without-system-libmpdec --with-pkg-config=no CC=guest-cc CXX=guest-c++ AR="$AR" READELF=true OPT='-DNDEBUG -O2' \
    MODULE_BUILDTYPE=static ZLIB_CFLAGS="-I$PWD/../zlib" ZLIB_LIBS="$out/lib/libz.a" \
    BZIP2_CFLAGS="-I$PWD/../bzip2" BZIP2_LIBS="$out/lib/libbz2.a" "${answers[@]}"
make -s -k -j "$JOBS" libpython3.13.a Modules/_decimal/libmpdec/libmpdec.a Modules/expat/libexpat.a Modules/_hacl/libHacl_Hash_SHA2.a pybuilddir.txt -o python

cp libpython3.13.a Modules/_decimal/libmpdec/libmpdec.a Modules/expat/libexpat.a Modules/_hacl/libHacl_Hash_SHA2.a "$out/lib"
cp -R Include "$out/include" && cp pyconfig.h "$out/include"
rm -rf Lib/{test,idlelib,tkinter,turtledemo,turtle.py,ensurepip,venv,curses,sqlite3,pydoc_data,__phello__}
cp -R Lib/. "$(cat pybuilddir.txt)"/_sysconfigdata*.py "$out/python"
cp LICENSE "$out/licences/python.txt" && cp Doc/license.rst "$out/licences/python-parts.txt"
cp ../zlib/LICENSE "$out/licences/zlib.txt" && cp ../bzip2/LICENSE "$out/licences/bzip2.txt"
