//! The frames that nodes and relays exchange, and both ends of that protocol, with no I/O.

#![forbid(unsafe_code)]

mod client;
mod frame;
mod greeting;
mod names;
mod switch;
mod words;

pub use bytes::Bytes;
pub use client::{Broken, Client, Event, PULSE_PERIOD, SILENCE_LIMIT, SILENT_PULSES};
pub use frame::{
    FRAME_LIMIT, FromRelay, Hello, Malformed, NAME_LIMIT, PACKET_HEADER, Seat, Team, ToRelay,
    VERSION, WAITING_LIMIT, address, decode, encode, stamp,
};
pub use greeting::{SETTINGS_LIMIT, greeting};
pub use names::{JobId, NODE_LIMIT, NodeId, ranks_of};
pub use switch::{Connection, PUBLISHED_LIMIT, Switch};
