//! The entry points: [`Engine`] implements each interface of the WIT package, in a file or folder of
//! that interface's name. An entry point checks its arguments, turns handles into objects, and delegates.
//!
//! Besides those, `engine.rs` has what a host drives, `results.rs` writes results to the guest,
//! `waiting.rs` is the wait behind `MPI_Wait` and `MPI_Test`, `fast_path/` is what the most frequent
//! calls try first, and `debugging/` has the checks and reports that need the rank's handles.

#[macro_use]
mod fast_path;

mod collectives;
mod communicators;
mod datatypes;
mod debugging;
mod engine;
mod environment;
mod failures;
mod groups;
mod lifecycle;
mod messages;
mod partitions;
mod processes;
mod requests;
mod results;
mod sanitizer;
mod signals;
mod simulation;
mod threads;
mod tools;
mod topologies;
mod waiting;
mod windows;

pub use engine::{Engine, Settings};
pub use failures::Kill;
pub use lifecycle::ExitState;
pub use threads::{MOST_THREADS, ThreadId, ThreadOrder};
