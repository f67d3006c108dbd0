//! Stands in for the `libffi` crate, which has no port to WASI, as far as rsmpi uses it: to give MPI a
//! C function for a user's reduction that is a Rust closure.
//!
//! WebAssembly cannot make code as it runs. So a fixed number of C functions is compiled in, all of
//! `MPI_User_function`'s type, and each [`Closure`](middle::Closure) borrows one.

/// The types that a closure's callback sees.
pub mod low {
    use std::ffi::c_void;

    /// A function's signature.
    #[allow(non_camel_case_types, reason = "it is libffi's name")]
    pub struct ffi_cif {
        /// How many arguments it has.
        pub nargs: u32,
    }

    /// Gets the signature, room for the result, the addresses of the arguments, and the user's data.
    pub type Callback<U, R> = unsafe extern "C" fn(&ffi_cif, &mut R, *const *const c_void, &U);
}

pub mod middle;
