//! The life cycle of one node of an MPI job, with no I/O.

#![forbid(unsafe_code)]

mod envoy;
pub mod joining;
mod ledger;

pub use envoy::{Envoy, Standing};
pub use ledger::{LAST_WORDS, Ledger};
