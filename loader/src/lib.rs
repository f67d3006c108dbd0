//! Prepares a module to run as an MPI rank, alike for every host and with no runtime: it checks the
//! module, rewrites it so that MPI calls record their call sites, lowers a 64-bit memory to a 32-bit
//! one, prepares it for threads, meters it for a simulated job, and maps code offsets back to source lines.

#![forbid(unsafe_code)]

mod adapters;
mod backtrace;
mod code_map;
mod constants;
mod escaped;
pub mod executable;
mod fortran;
mod hints;
mod instrument;
mod loops;
mod lower;
mod meter;
mod polling;
pub mod python;
mod splice;
pub mod stack;
mod symbols;
pub mod threads;
pub mod validate;
mod variant;

pub use backtrace::{Backtrace, Frame, MAX_LINE_CHARS};
pub use code_map::CodeMap;
pub use escaped::Escaped;
pub use instrument::{
    INSTRUMENTATION_VERSION, instrument, instrument_for_wasmtime, instrument_with,
};
pub use loops::own_functions_with_loops;
pub use splice::{Offsets, splice};
pub use symbols::{MAX_FRAMES, Stack, Symbols, is_openshmem};
pub use validate::Flaw;
pub use variant::Variant;
