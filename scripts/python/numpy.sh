# Usage: numpy.sh OUT NUMPY CPYTHON PATCH     (from python.sh, in an empty folder)
# Builds NumPy by its own Meson files. Each extension module becomes a static library.
out=$1
cp -R "$2" numpy && cp -R "$3/include" python-headers
patch --quiet -d numpy -p1 <"$4"

# Meson links each module as a shared library. These compilers make an archive of its objects instead.
for compiler in cc c++; do
    cat >"bin/module-$compiler" <<END
#!/usr/bin/env bash
case " \$* " in
*" -shared "*) exec "\$AR" qcsL "\$2" \$(printf '%s\n' "\$@" | grep -E '\.[oa]$') ;;
*) exec guest-$compiler -I$PWD/python-headers "\$@" ;;
esac
END
    chmod +x "bin/module-$compiler"
done
# Meson only has to find a library with these two names. The interpreter is linked with guest-sdk/python/blas.cpp.
echo 'void dgemm_(void) {} void cblas_dgemm(void) {}' | guest-cc -xc -c - -o blas.o && "$AR" rcs libblas.a blas.o
cat >cross.ini <<END
[binaries]
c = 'module-cc'
cpp = 'module-c++'
ar = '$AR'
python = '$(command -v python3.13)'
[properties]
needs_exe_wrapper = true
longdouble_format = 'IEEE_QUAD_LE'
[built-in options]
c_link_args = ['-L$PWD']
cpp_link_args = ['-L$PWD']
[host_machine]
system = 'linux'
cpu_family = 'wasm64'
cpu = 'wasm64'
endian = 'little'
END
meson="python3.13 numpy/vendored-meson/meson/meson.py"
$meson setup build numpy --cross-file cross.ini --prefix=/ -Dbuildtype=release -Doptimization=2 -Db_ndebug=true \
    -Dblas=blas -Dlapack=none -Ddisable-optimization=true -Ddisable-highway=true -Dpython.platlibdir=/ -Dpython.purelibdir=/
grep -q 'dependency blas found: YES' build/meson-logs/meson-log.txt
$meson install -C build --destdir "$PWD/installed" --tags runtime,python-runtime

cd installed
find numpy -name '*.so' | while read -r module; do
    name=${module%%.*}
    mv "$module" "$out/lib/${name//\//.}.a"
done
cp -R numpy "$out/python"
cd ../numpy
find . -iname 'LICENSE*' -not -path './vendored-meson/*' -not -path './doc/*' -not -path './tools/*' -type f | sort | xargs tail -n +1 >"$out/licences/numpy.txt"
