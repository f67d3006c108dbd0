//! Turns what happened in a job into text and files, alike for every host: its outcome, the
//! findings of the correctness checks, the analysis of a deadlock, and its trace.

#![forbid(unsafe_code)]

mod deadlock;
mod error;
mod finding;
mod frames;
mod lines;
mod matches;
mod notice;
mod outcome;
mod sources;
mod text;
mod time_spent;
pub mod trace;
pub mod traps;

pub use deadlock::{Deadlock, Group, Reason, ReasonKind, Wait, WaitSnapshot};
pub use error::Error;
pub use finding::{Finding, Mention, Warnings};
pub use lines::Lines;
pub use matches::{Choice, Matches};
pub use notice::{Notice, Stream};
pub use outcome::{Cause, Failure, Outcome};
pub use rmpi_loader::{Backtrace, Escaped, Flaw, Frame};
pub use sources::Sources;
pub use text::{Seconds, Size};
pub use time_spent::TimeSpent;
