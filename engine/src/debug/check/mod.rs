//! The checks of a strict job.

mod accesses;
mod collectives;
mod leftovers;
mod loans;

pub use accesses::Audit;
pub use collectives::Pledge;
pub use leftovers::Origins;
pub use loans::{Loans, Use};
