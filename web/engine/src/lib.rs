//! The engine in Web Workers. Each rank's worker has an instance of this module, and so has the
//! job's coordinator. It holds no MPI rule.

mod casebook;
mod guest;
mod monitor;
mod network;
mod patience;
mod plan;
mod programs;
mod rank;
mod seams;
mod spaces;
mod symbols;
mod words;

pub use casebook::Traced;
pub use monitor::{Conclusion, Monitor};
pub use network::{Caller, Delivery, Exchange, Heard};
pub use programs::Programs;
pub use rank::{await_turn, draw, has_overflowed, join, leave, pause, scheduled_time};
pub use words::{Lines, stopped_early, word_notice};
