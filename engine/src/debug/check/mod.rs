//! The checks of `--check`. Those that cost nothing, such as a message's type, also run without it.

mod buffers;
mod collectives;
mod messages;
mod rma;

pub use buffers::{BufferTracker, Use};
pub use collectives::CollectiveSignature;
pub use rma::RmaCheck;
