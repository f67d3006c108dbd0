//! What the native host and the browser's must do alike, with no knowledge of either runtime:
//! check a module, join output into lines, judge how a job ended, and word it.

#![forbid(unsafe_code)]

mod envoy;
mod error;
pub mod joining;
mod ledger;
mod lines;
mod notice;
mod outcome;
pub mod symbols;
mod text;
pub mod validate;

pub use envoy::{Envoy, Standing};
pub use error::Error;
pub use ledger::{DESCRIBED, LAST_WORDS, Ledger};
pub use lines::Lines;
pub use notice::{Notice, Stream};
pub use outcome::{Backtrace, Cause, Deadlock, Failure, Frame, Outcome, Wait};
pub use text::{Inert, Size};
pub use validate::Flaw;
