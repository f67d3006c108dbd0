//! What a node of an MPI job does besides MPI itself, written once for every host and with no I/O.
//! It plays the part of a process manager's daemon, such as Hydra's proxy or Open MPI's `prted`.
//!
//! A *node* is the ranks of one job that share a process or a browser tab. A rank's *slot* is its
//! index on the node. A node that can reach others has an *agent*: an engine without a rank, which
//! carries the node's traffic to and from the network.
//!
//! A node's [`Lifecycle`] is a state machine: the host reports [`Event`]s to it, and carries out
//! the [`Order`]s that it gives. A [`JobTree`] decides which jobs may be launched or spawned, and
//! [`Preopens`] which folders a rank starts with and which paths it is refused.

#![forbid(unsafe_code)]

mod job_tree;
mod lifecycle;
mod module;
mod preopens;
mod ranks;
mod termination;

pub use job_tree::{
    App, JobSpec, JobTree, SpawnError, check_nodes, debugging_on, default_variable, rank_settings,
};
pub use lifecycle::{Activity, Event, Lifecycle, Order};
pub use module::Module;
pub use preopens::{Mount, PathRefusal, Preopens, Source};
pub use ranks::{Ending, RankEnd};
pub use rmpi_engine::Kill;
