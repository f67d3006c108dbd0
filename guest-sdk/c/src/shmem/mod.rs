//! OpenSHMEM 1.5, implemented with one RMA window and the host's collectives.
//!
//! The typed functions of `shmem.h` are C shims that `build/shmem/table.rs` lists. They call the
//! `pub fn`s of these modules, which the build exports; a helper is `pub(super)`. OpenSHMEM has no
//! error handlers, so an error ends the job.

#![allow(clippy::too_many_arguments, reason = "the parameters are those of the C functions")]

mod allocator;
mod atomics;
mod collectives;
mod contexts;
mod elements;
mod heap;
mod locks;
mod settings;
mod setup;
mod teams;
mod transfers;
mod waits;
mod window;

mod prelude {
    pub use rmpi_sys::abi::*;

    pub use super::elements::Element;
    pub use crate::arguments::{Aint, Array, ArrayOut, Nullable, Out};
    pub use crate::completion::{wait, wait_if_active};
    pub use crate::error::Result;
    pub(crate) use crate::error::{ensure, error};
    pub use crate::global::Global;

    /// A `shmem_team_t`.
    pub type TeamHandle = u32;
    /// A `shmem_ctx_t`.
    pub type ContextHandle = u32;
    /// `SHMEM_TEAM_INVALID` and `SHMEM_CTX_INVALID`.
    pub const INVALID: u32 = 0;
    /// The nonzero result of a function that reports failure instead of ending the job.
    pub const FAILURE: i32 = -1;
}

/// The `rmpi_shmem_*` symbols. Each one trusts its C caller for the validity of non-null pointers.
#[allow(clippy::undocumented_unsafe_blocks, clippy::redundant_closure, reason = "generated")]
mod exports {
    use alloc::format;
    use core::ffi::{CStr, c_char};

    use rmpi_sys::environment;

    use crate::arguments::FromC;
    use crate::error::{Error, Result};
    use crate::libc;

    /// # Safety
    /// `call` is a C string: the name of the function that the program called.
    #[inline(always)]
    unsafe fn enter<T>(call: *const c_char, body: impl FnOnce() -> Result<T>) -> T {
        // SAFETY: the caller's promise.
        libc::around_call(body).unwrap_or_else(|error| fail(unsafe { CStr::from_ptr(call) }, error))
    }

    #[cold]
    #[inline(never)]
    fn fail(call: &CStr, error: Error) -> ! {
        let cause = error.cause.or_else(|| rmpi_sys::text(environment::explain).ok());
        let message = format!("{}: {}", call.to_bytes().escape_ascii(), cause.unwrap_or_default());
        libc::fail(error.code, &message)
    }

    impl FromC<i32> for bool {
        #[inline]
        unsafe fn from_c(raw: i32, _: &'static str) -> Result<Self> {
            Ok(raw != 0)
        }
    }

    include!(concat!(env!("OUT_DIR"), "/shmem_exports.rs"));
}
