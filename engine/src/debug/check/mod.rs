//! The checks of `--check`. Those that cost nothing, such as a message's type, also run without it.

mod access_record;
mod buffers;
mod collectives;
mod messages;
mod own_accesses;
mod rma;

pub(super) use buffers::MOST_SPANS;
pub use buffers::{BufferTracker, Use};
pub use collectives::CollectiveSignature;
pub(super) use own_accesses::OwnAccesses;
pub use rma::RmaCheck;
