//! What the native host and the browser's must do alike, with no knowledge of either runtime:
//! check a module, join output into lines, judge how a job ended, and word it.

#![forbid(unsafe_code)]

mod backtrace;
pub mod code;
mod envoy;
mod error;
pub mod joining;
mod ledger;
mod lines;
mod notice;
mod outcome;
mod report;
mod text;
pub mod trace;
pub mod traps;
pub mod validate;

pub use backtrace::{Backtrace, Frame};
pub use envoy::{Envoy, Standing};
pub use error::Error;
pub use ledger::{LAST_WORDS, Ledger};
pub use lines::Lines;
pub use notice::{Notice, Stream};
pub use outcome::{Cause, Failure, Outcome};
pub use report::{
    Deadlock, Finding, Group, Mention, Reason, ReasonKind, Sources, Standstill, Wait, Warnings,
};
pub use text::{Inert, Size};
pub use validate::Flaw;
