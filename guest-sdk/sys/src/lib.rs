//! The guest's side of the `rmpi:mpi` WIT package, shared by the C library and the Rust SDK.
//!
//! The imports take addresses as integers and the host writes through them, so they are as unsafe
//! as MPI's C interface, although their generated signatures do not say so. Programs use the `rmpi`
//! crate.

#![no_std]

extern crate alloc;

pub mod abi;
pub mod progress;

#[allow(
    missing_docs,
    clippy::undocumented_unsafe_blocks,
    clippy::too_many_arguments,
    reason = "generated"
)]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::rmpi::mpi::*;

/// The session handle that stands for the world model, which `MPI_Init` starts.
pub const WORLD_MODEL: types::Session = 0;

/// The owner of the buffer that `MPI_Buffer_attach` attaches.
pub const PROCESS: messages::Owner = 0;

impl types::Buffer {
    /// For a buffer argument that an operation does not use.
    pub const EMPTY: Self = Self { address: 0, count: 0, datatype: abi::MPI_BYTE };
    /// `MPI_IN_PLACE`.
    pub const IN_PLACE: Self = Self { address: abi::MPI_IN_PLACE, ..Self::EMPTY };
}

impl windows::Span {
    /// The `pages` of a window that is not a shared one.
    pub const EMPTY: Self = Self { address: 0, size: 0 };
}

/// A pointer as the address that imports take. It exposes its provenance, since the host uses it.
#[inline]
pub fn address<T: ?Sized>(pointer: *const T) -> types::Address {
    pointer.expose_provenance() as types::Address
}

/// Gets a string from an import that takes an address and a capacity, such as
/// `environment::explain`.
pub fn text(
    write: impl FnOnce(types::Address, u32) -> Result<u32, i32>,
) -> Result<alloc::string::String, i32> {
    let mut bytes = [0u8; 1024];
    let length = write(address(bytes.as_mut_ptr()), bytes.len() as u32)?;
    Ok(alloc::string::String::from_utf8_lossy(&bytes[..length as usize]).into_owned())
}
