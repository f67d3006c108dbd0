# Usage: core.sh OUT CPYTHON_SOURCE CPYTHON LLVM_SOURCE GUEST_SOURCE     (from python.sh, in an empty folder)
# Compiles the files in which CPython spends its time once more: as one, and optimised by the profile of a
# training run. Calls cost more in WebAssembly than natively, and this inlines those that are made most.
out=$1
ln -s "$2" source && ln -s "$3" built && ln -s "$4/compiler-rt" compiler-rt && ln -s "$5" guest

flags="-DNDEBUG -DPy_BUILD_CORE -std=c11 -fno-strict-overflow -fvisibility=hidden -Ibuilt/include/internal -Ibuilt/include"
ls source/Objects/{abstract,call,object,obmalloc}.c source/Python/{bltinmodule,ceval,ceval_gil,errors,frame,gc,pyhash,pystate,thread}.c \
    source/Objects/{bool,bytes,class,descr,dict,enum,float,func,gen,iter,list,long,method,range,set,slice,tuple,type,unicode}object.c |
    xargs -n 1 -P "$JOBS" guest-cc $flags -fdelete-null-pointer-checks -ftrivial-auto-var-init=uninitialized -c -emit-llvm -Xclang -disable-llvm-passes
"$LLVM_LINK" ./*.bc -o all.bc

guest-cc -Xclang -fprofile-instrument=llvm -c all.bc -o counting.o
guest-cc -w -D__wasi__ -DCOMPILER_RT_HAS_ATOMICS=1 -Icompiler-rt/include -Icompiler-rt/lib/profile -c guest/tools/profile_offsets.c \
    compiler-rt/lib/profile/InstrProfiling{{,Buffer,File,Internal,Merge,MergeFile,NameVar,PlatformLinux,Util,Value,Writer}.c,Runtime.cpp}
guest-cc $flags source/Programs/python.c guest/no_threads.c ./*.o built/lib/*.a -o train.wasm
cp guest/tools/train.py .
RMPI_WASM_CACHE=$PWD/cache "$RMPI_WASM" run --dir . --dir "$3/python::/usr/lib/python3.13" train.wasm -S -B train.py </dev/null
"$LLVM_PROFDATA" merge ./*.profraw -o counts.profdata

guest-cc -O3 -fprofile-use=counts.profdata -c all.bc -o "$out/lib/core.o"
