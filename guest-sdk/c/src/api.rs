//! MPI's C entry points, one topic of the standard in each file. They validate and delegate.
//!
//! Their signatures are the only description of the C interface. For each `pub fn MPI_*` in this
//! folder the build writes a prototype in `mpi.h`, an exported `PMPI_*` and a weak `MPI_*`:
//!
//! - a parameter's type gives its C type and its check ([`crate::arguments`]);
//! - a type parameter `C: Width` adds the large-count version, `_c`;
//! - a last parameter such as `form: SendForm` adds the nonblocking and persistent versions
//!   ([`crate::form`]);
//! - functions that differ only in a few names are the rows of one table ([`mod@crate::family`]);
//! - an `Err` is raised on the first `Comm`, `Win`, `File`, `Session` or `Errhandler` parameter,
//!   unless it names another object. `MPI_T`'s functions only return theirs.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the standard's")]
#![allow(clippy::extra_unused_type_parameters, reason = "they add the `_c` versions")]

pub mod abi;
pub mod buffers;
pub mod caching;
pub mod collectives;
pub mod communicators;
pub mod datatype_constructors;
pub mod datatypes;
pub mod environment;
pub mod errors;
pub mod failures;
pub mod file_access;
pub mod files;
pub mod groups;
pub mod info;
pub mod messages;
pub mod packing;
pub mod processes;
pub mod removed;
pub mod requests;
pub mod sessions;
pub mod statuses;
pub mod tool_events;
pub mod tool_variables;
pub mod topologies;
pub mod window_access;
pub mod window_synchronization;
pub mod windows;

mod prelude {
    pub use alloc::vec::Vec;

    pub use rmpi_sys::abi::*;

    pub use crate::arguments::*;
    pub use crate::c_cell::{CCell, InC};
    pub use crate::callbacks::*;
    pub use crate::completion::{wait, wait_if_active};
    pub use crate::error::{RaisedOn, Result};
    pub(crate) use crate::error::{ensure, error};
    pub(crate) use crate::family::family;
    pub use crate::form::*;
    pub use crate::objects::{Kind, Object};
    pub use crate::status::{Status, StatusOut, StatusesOut};

    /// Stores an output argument, as the last step of an entry point.
    #[inline]
    pub fn store<T: InC>(into: Out<T>, value: T) -> Result {
        into.set(value);
        Ok(())
    }
}
