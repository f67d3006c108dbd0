//! The frames that nodes and relays exchange, and both ends of that protocol, with no I/O.

#![forbid(unsafe_code)]

mod frame;
mod names;

pub use frame::{
    FRAME_LIMIT, FromRelay, Hello, Malformed, NAME_LIMIT, Seat, Team, ToRelay, VERSION, decode,
    encode,
};
pub use names::{JobId, NODE_LIMIT, NodeId, ranks_of};
