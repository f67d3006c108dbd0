//! What a module says of its own code, and the marks by which its MPI calls tell their places.

mod adapters;
mod marks;
mod splice;
mod symbols;

pub use marks::{MARKING, mark};
pub use splice::{Offsets, splice};
pub(crate) use symbols::is_openshmem;
pub use symbols::{MOST_CALLS, Stack, Symbols};
