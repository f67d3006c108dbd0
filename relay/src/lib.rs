//! The WebSocket relay that forwards packets between the nodes of MPI jobs, and a native node's
//! sockets to it and to other nodes. The protocol itself is in `rmpi-wire`.
//!
//! A [`Relay`] listens by itself. A [`Hub`] serves connections that another server has upgraded.

#![forbid(unsafe_code)]

mod access;
mod client;
mod connection;
mod direct;
mod hub;
mod limits;
mod namespace;
mod pinned;
mod send_queue;
mod server;
mod stream;
mod tls;

pub use access::{NamespaceKey, Origins, Tokens};
pub use client::{Endpoint, Socket};

pub use direct::{Connected, Connector};
pub use hub::Hub;
pub use limits::{Limits, QUEUE_LIMIT, websocket_config};
pub use server::{Relay, Settings, bind};
pub use stream::Stream;
pub use tls::{acceptor, client_config, explain_tls, provider, trusted};

/// Why a relay cannot start, or cannot be reached.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// An unguessable number, as a [`Switch`](rmpi_wire::Switch) needs.
pub fn random() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
