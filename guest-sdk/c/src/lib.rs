//! `libmpi.a`: MPI's C interface over the `rmpi:mpi` imports.
//!
//! `api` holds the entry points, and explains how their signatures become `mpi.h`. The other
//! modules hold what the host leaves to the guest: whatever needs a callback or is only a label.

#![no_std]

extern crate alloc;

mod agreement;
mod api;
mod arguments;
mod attributes;
mod callbacks;
mod completion;
mod error;
mod error_codes;
mod file;
mod form;
mod generalized;
mod handlers;
mod info;
mod libc;
mod objects;
mod runtime;
mod shmem;
mod shortcuts;
mod status;
mod table;
mod window;

/// The `PMPI_*` symbols. Each one trusts its C caller for the validity of non-null pointers.
#[allow(unused_unsafe, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod exports {
    use rmpi_sys::abi::*;

    use crate::api;
    use crate::arguments::{Aint, FromC};
    use crate::form::Form;
    use crate::handlers::{Subject, enter};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
