//! The engine in Web Workers. Each rank's worker has an instance of this module, and so has the
//! job's coordinator. It holds no MPI rule.

mod guest;
mod monitor;
mod patience;
mod plan;
mod rank;
mod seams;
mod spaces;
mod symbols;

pub use monitor::Monitor;
pub use rank::{join, leave};
