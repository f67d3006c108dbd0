//! The job service, on which tenants' jobs run side by side, and its client.
//!
//! The server is one Tokio process that never compiles or runs a module, and this crate does not
//! depend on a WebAssembly runtime. For each job the server starts its own executable again as a
//! *worker*, which sandboxes itself, compiles, runs the job as `rmpi-wasm run` would, and reports
//! in lines of JSON. The command supplies that part of the worker.

#![forbid(unsafe_code)]

mod client;
mod limits;
mod protocol;
#[cfg(target_os = "linux")]
pub mod server;
mod store;
#[cfg(target_os = "linux")]
pub mod worker;

pub use client::{Client, Submission};
pub use limits::{Limit, LimitExceeded, Limits, Unit};
pub use protocol::{Account, Event, File, Job, Message, Problem, Spec, State, Text};
pub use store::{Store, Tenant};
