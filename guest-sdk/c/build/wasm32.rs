//! How the build for wasm32 differs, which Rust programs link through bindings such as rsmpi's.

use crate::signature::Function;

pub fn is_target() -> bool {
    std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32")
}

/// MPI-IO makes the system calls of our C library, and such a program has another.
pub fn lacks(function: &Function) -> bool {
    ["files", "file_access"].contains(&&*function.module)
}

/// Parts of `mpi.h`, and what takes their place.
const CHANGES: [(&str, &str); 6] = [
    ("MPI-5 with the standard ABI.", "MPI-5 without MPI-IO, for Rust programs on wasm32."),
    ("#define MPI_ABI_VERSION 1\n#define MPI_ABI_SUBVERSION 0\n", ""),
    // The programs were written for 64-bit machines, and many take it for an `i64`.
    ("typedef intptr_t MPI_Aint;", "typedef int64_t MPI_Aint;"),
    ("#define MPI_AINT ((MPI_Datatype)0x201)", "#define MPI_AINT MPI_INT64_T"),
    // See `DUP_FN` in `src/callbacks.rs`.
    ("_copy_attr_function *)1)", "_copy_attr_function *)-1)"),
    // Bindgen would make a constant of each type tag.
    ("#if defined(__clang__) && defined(__wasm__)", "#if 0"),
];

pub fn header(usual: String) -> String {
    CHANGES.iter().fold(usual, |header, (old, new)| {
        assert!(header.contains(old), "mpi.h no longer has {old:?}");
        header.replace(old, new)
    })
}
