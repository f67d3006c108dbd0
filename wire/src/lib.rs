//! The wire protocol between nodes: its frames, a node's end of it ([`Client`]), and the end that
//! starts jobs and routes their packets ([`Switch`]). A [`Sequencer`] at each end lets a session
//! outlive its connection, and a node's [`Routes`] move packets to direct links.
//!
//! It does no I/O. A relay drives a switch from WebSockets, and a host drives one itself for nodes
//! in its own process or on a cluster's MPI.

#![forbid(unsafe_code)]

mod client;
mod frame;
mod handshake;
mod ids;
mod routes;
mod sequencer;
mod switch;
mod text;

pub use bytes::Bytes;
pub use client::{
    Client, ClientError, Event, HEARTBEAT_PERIOD, HEARTBEAT_TIMEOUT, MAX_MISSED_HEARTBEATS,
};
pub use frame::{
    FRAME_LIMIT, FromRelay, Hello, JobInfo, Malformed, NAME_LIMIT, NodeIdentity, Offer,
    PACKET_HEADER, Resume, RouteStep, ToRelay, VERSION, WAITING_LIMIT, address, decode, encode,
    source_header,
};
pub use handshake::{SETTINGS_LIMIT, parse_hello};
pub use ids::{JobId, NODE_LIMIT, NodeId, ranks_of};
pub use routes::{RouteOrder, Routes};
pub use sequencer::{BadAck, RESEND_WINDOW, Sequencer, window_cost};
pub use switch::{Connection, PUBLISHED_LIMIT, Switch};
