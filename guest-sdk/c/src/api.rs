//! The entry points, a topic a file. They validate and delegate.
//!
//! Their signatures are the library's one table. For each `pub fn MPI_*` in this folder the build
//! writes a prototype in `mpi.h`, an exported `PMPI_*` and a weak `MPI_*` forwarder:
//!
//! - a parameter's type gives its C spelling and its check ([`crate::arguments`]);
//! - a type parameter `C: Width` adds the large-count twin, `_c`;
//! - a last parameter such as `form: SendForm` adds the other forms ([`crate::form`]);
//! - an `Err` goes to the handler of the first `Comm`, `Win`, `File`, `Session` or `Errhandler`
//!   parameter, unless it names another subject.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the standard's")]

pub mod abi;
pub mod buffers;
pub mod caching;
pub mod collectives;
pub mod communicators;
pub mod datatype_constructors;
pub mod datatypes;
pub mod environment;
pub mod errors;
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
pub mod topologies;
pub mod window_access;
pub mod window_synchronization;
pub mod windows;

mod prelude {
    pub use alloc::vec::Vec;

    pub use rmpi_sys::abi::*;

    pub use crate::arguments::*;
    pub use crate::callbacks::*;
    pub use crate::completion::{finish, settle};
    pub use crate::error::{RaisedOn, Result};
    pub(crate) use crate::error::{ensure, error};
    pub use crate::form::*;
    pub use crate::objects::{Kind, Object};
    pub use crate::status::{Status, StatusOut, StatusesOut};

    /// Stores a function's one result.
    #[inline]
    pub fn give<T>(into: Out<T>, value: T) -> Result {
        into.set(value);
        Ok(())
    }
}
