//! MPI itself, with no knowledge of any runtime.
//!
//! Each rank has an [`Engine`] of its own. A host binds the guest's imports to [`imports`], and
//! supplies memory, shared atomics and a clock through [`Platform`]. Engines share no Rust object,
//! because Web Workers cannot. Those of one node communicate through the *arena*, a shared memory
//! segment that no guest can reach.
//!
//! A module imports only those that come before it in this table, and `src/tests/layers.rs` checks that.
//! Where a lower module needs something done by a higher one, it returns a value that says so.
//!
//! | layer | modules |
//! | --- | --- |
//! | platform | `error`, `working_set`, `context`, `budget`, `finding`, `stop`, `platform`, `guest`, `abi`, `handles`, `wit`, `arena`, `cluster`, `simulation`, `node` |
//! | values | `buffer`, `datatype`, `group` |
//! | progress | `tasks`, `endpoint`, `op` |
//! | transport | `transport`, `query`, `rank` |
//! | objects | `topology`, `comm`, `collective`, `comm_create`, `pt2pt`, `recovery`, `window` |
//! | remote, debug | `agent`, `debug` |
//! | entry points | `request`, `api`, `imports` |
//!
//! `imports` and most of `wit` are generated from the WIT package by `build.rs`.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod abi;
mod agent;
mod api;
mod arena;
mod budget;
mod buffer;
mod cluster;
mod collective;
mod comm;
mod comm_create;
mod context;
mod datatype;
pub mod debug;
mod endpoint;
mod finding;
mod group;
mod guest;
mod handles;
mod node;
mod op;
mod platform;
mod pt2pt;
mod query;
mod rank;
mod recovery;
mod request;
mod simulation;
mod stop;
mod tasks;
#[cfg(test)]
mod tests;
mod topology;
mod transport;
mod window;
mod wit;
mod working_set;

include!(concat!(env!("OUT_DIR"), "/imports.rs"));

pub use agent::{Agent, Event, SpawnRequest};
pub use api::{Engine, ExitState, Kill, MOST_THREADS, Settings, ThreadId, ThreadOrder};
pub use arena::sleep::Sleep;
pub use cluster::Cluster;
pub use collective::custom as custom_collectives;
pub use error::{Class, Error};
pub use guest::{DataModel, DataModels};
pub use node::{IntercommInfo, Node, Reach, StallDetector};
pub use platform::{
    Arena, COPY_PIECE, Memory, Place, Platform, Slot, Space, Strided, is_faster_in_pieces,
};
pub use query::AppContext;
pub use simulation::{TICKS_PER_CYCLE, Times};
pub use stop::Stop;
pub use working_set::WorkingSet;

use arena::sleep;
use stop::Waited;
