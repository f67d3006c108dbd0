//! The WebSocket relay that joins the nodes of MPI jobs, and a native node's socket to it.
//!
//! A [`Relay`] listens by itself. A [`Hub`] serves connections that another server has upgraded.

#![forbid(unsafe_code)]

mod access;
mod dial;
mod hub;
mod limits;
mod outbox;
mod server;
mod space;
mod tls;

pub use access::{Origins, SpaceKey, Tokens};
pub use dial::{Endpoint, Socket};
pub use hub::Hub;
pub use limits::{Limits, QUEUE_LIMIT, websocket_config};
pub use server::{Relay, Settings, bind};
pub use tls::{acceptor, provider, trusted};

/// Why a relay cannot start, or cannot be reached.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// An unguessable number, as a [`Switch`](rmpi_wire::Switch) needs.
pub fn random() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}
