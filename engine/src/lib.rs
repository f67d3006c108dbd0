//! MPI's semantics, with no knowledge of any runtime.
//!
//! Each rank has an [`Engine`] of its own. A host binds the guest's imports to [`imports`], and
//! supplies memory, shared atomics and a clock through [`Platform`]. Engines share no Rust object,
//! because Web Workers cannot: they meet only in the node's arena.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod abi;
mod agent;
mod api;
mod budget;
mod buffer;
mod buffered;
mod collective;
mod comm;
mod datatype;
pub mod debug;
mod engine;
mod far;
mod group;
mod guest;
mod handles;
mod heap;
mod host;
mod node;
mod op;
mod partitioned;
mod rank;
mod request;
mod seams;
mod sleep;
mod tasks;
#[cfg(test)]
mod tests;
mod topology;
mod transport;
mod window;

include!(concat!(env!("OUT_DIR"), "/wit.rs"));

pub use agent::{Agent, Event, SpawnRequest};
pub use collective::custom as custom_collectives;
pub use engine::{Engine, ExitState, Settings, Stop};
pub use error::{Class, Error};
pub use far::talk::{AppContext, IntercommInfo};
pub use node::{Node, Reach};
pub use seams::{
    Arena, COPY_PIECE, Memory, Place, Platform, Slot, Space, Strided, is_faster_in_pieces,
};
pub use sleep::{Sleep, StallDetector};

use engine::Waited;
