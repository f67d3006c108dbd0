//! The WIT interfaces, one a file. They check arguments, turn handles into objects, and delegate.

mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod groups;
mod lifecycle;
mod messages;
mod partitions;
mod processes;
mod requests;
mod shortcuts;
mod topologies;
mod waiting;
mod windows;

pub use lifecycle::Lifecycle;
pub use messages::Deferred;
pub use waiting::Waiting;
