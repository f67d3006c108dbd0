//! The job service, on which tenants' jobs run side by side, and its client.
//!
//! No runtime is known here. The server starts a *worker* process for each job, which is the command
//! itself, and judges it from outside.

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
pub use limits::{Breach, Limit, Limits, Unit};
pub use protocol::{Account, Event, File, Job, Message, Problem, Spec, State, Text};
pub use store::{Store, Tenant};
