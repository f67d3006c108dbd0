//! Explains mistakes: what the engines report, joined with the program's lines.

mod deadlock;
mod finding;
mod folding;
mod graph;
mod reasons;
mod sources;

pub use deadlock::{Deadlock, Group, Reason, ReasonKind, Standstill, Wait};
pub use finding::{Finding, Mention, Warnings};
pub use sources::Sources;
