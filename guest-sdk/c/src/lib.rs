//! `libmpi.a`: MPI's C interface over the `rmpi:mpi` imports.
//!
//! The host does the communication. This library checks C's arguments, and implements what needs
//! a user's callback or is local to a process: error handlers, attributes, names and Info objects.
//! MPI-IO and OpenSHMEM are built here too, on the C library's files and the host's windows.
//!
//! A module imports only modules that come before it in this table.
//!
//! | layer | modules |
//! | --- | --- |
//! | platform | `c_cell`, `error`, `family`, `global`, `libc`, `ordered_map`, `table`, `runtime_support` |
//! | C's values | `arguments`, `status`, `attribute_value`, `callbacks`, `error_codes`, `info`, `pair_types` |
//! | requests | `grequest`, `shrinks`, `completion`, `form`, `agreement` |
//! | objects | `window`, `file`, `objects`, `attributes`, `errhandlers`, `tools` |
//! | entry points | `fast_path`, `api`, `shmem`, `fortran`, `exports` |
//!
//! To add a function, start at `api`, which explains how its signatures become `mpi.h`.
//!
//! It is also built for wasm32, for Rust programs that call MPI's C interface, as rsmpi does. That
//! build has no files, OpenSHMEM or Fortran.

#![no_std]
#![cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "it serves what this build lacks"))]

extern crate alloc;

mod agreement;
mod api;
mod arguments;
mod attribute_value;
mod attributes;
mod c_cell;
mod callbacks;
mod completion;
mod errhandlers;
mod error;
mod error_codes;
mod family;
mod fast_path;
mod file;
mod form;
#[cfg(target_arch = "wasm64")]
mod fortran;
mod global;
mod grequest;
mod info;
mod libc;
mod objects;
mod ordered_map;
mod pair_types;
#[cfg(target_arch = "wasm64")]
mod runtime_support;
#[cfg(target_arch = "wasm64")]
mod shmem;
mod shrinks;
mod status;
mod table;
mod tools;
mod window;

/// The `PMPI_*` symbols. Each one trusts its C caller for the validity of non-null pointers.
#[allow(
    unused_unsafe,
    clippy::undocumented_unsafe_blocks,
    clippy::useless_conversion,
    reason = "generated"
)]
mod exports {
    use rmpi_sys::abi::*;

    use crate::api;
    use crate::arguments::{Aint, Fint, FromC};
    use crate::c_cell::{InC, Pointer};
    use crate::errhandlers::enter;
    use crate::error::RaisedOn;
    use crate::form::Form;
    use crate::libc;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
