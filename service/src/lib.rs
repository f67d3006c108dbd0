//! The job service, on which tenants' jobs run side by side, and its client.
//!
//! The server is one Tokio process that never compiles or runs a module, and this crate does not
//! depend on a WebAssembly runtime. For each job a *supervisor* starts its own executable again as a
//! *worker*, which sandboxes itself, compiles, runs the job as `rmpi-wasm run` would, and reports
//! in lines of JSON. The command supplies that part of the worker. The supervisor is in the server,
//! or on a cluster in a *node* process on each of the job's machines.

#![forbid(unsafe_code)]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the client is built"))]

mod client;
mod limits;
mod protocol;

pub use client::{Client, Submission};
pub use limits::{Limit, LimitExceeded, Limits, Unit};
pub use protocol::{Account, Event, File, Job, Message, Problem, Spec, State, Text};

#[cfg(target_os = "linux")]
mod blocking;
#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
pub mod node;
#[cfg(target_os = "linux")]
pub mod operator;
#[cfg(target_os = "linux")]
mod result;
#[cfg(target_os = "linux")]
pub mod server;
#[cfg(target_os = "linux")]
mod store;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
pub mod worker;

#[cfg(target_os = "linux")]
pub use store::{Store, Tenant};
