//! A frame is one WebSocket message: a `postcard` header, and after a packet's header its payload.

use serde::{Deserialize, Serialize};

use crate::{JobId, NodeId};

/// Changes whenever a frame, or what nodes put in packets, does.
pub const VERSION: u32 = 2;

/// The most bytes in a frame.
pub const FRAME_LIMIT: usize = 1 << 20;

/// The most bytes in the name of a job, a service or a port.
pub const NAME_LIMIT: usize = 1 << 10;

/// The bytes before a packet's payload.
pub const PACKET_HEADER: usize = 9;

/// The most indices in a [`Waiting`](FromRelay::Waiting).
pub const WAITING_LIMIT: usize = 9;

/// What a node sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToRelay {
    /// The rest of the frame is for this node. If there is none, the relay answers
    /// [`Ended`](FromRelay::Ended).
    Packet(NodeId),
    /// The first frame. The rest of it is a [`Hello`], if the version is the relay's.
    Version(u32),
    /// Asks to be told when a job ends, or at once if it does not run.
    Watch(JobId),
    /// Makes a port known by a name, until it is withdrawn or the job ends. Fails if the name is taken.
    Publish {
        /// Comes back with the answer.
        ask: u32,
        /// The name.
        service: String,
        /// What it stands for.
        port: String,
    },
    /// Withdraws a name. Fails unless this job has published it for this port.
    Unpublish {
        /// Comes back with the answer.
        ask: u32,
        /// The name.
        service: String,
        /// What it stands for.
        port: String,
    },
    /// Asks for the port that a name stands for.
    Lookup {
        /// Comes back with the answer.
        ask: u32,
        /// The name.
        service: String,
    },
    /// Answers a [`Pulse`](FromRelay::Pulse).
    Pulse,
    /// The last frame: the node knows how its job ended, and says why if that was a failure.
    Leave(Option<String>),
}

/// What a relay sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromRelay {
    /// The rest of the frame is from this node.
    Packet(NodeId),
    /// The last frame: why the relay ends the connection.
    Refused(String),
    /// The lowest indices of the job's nodes that have not come yet.
    Waiting(Vec<u32>),
    /// All nodes have come.
    Start(Seat),
    /// Comes after all of a job's packets, to those who watch it. A job's own nodes get it only
    /// when one of them is lost.
    Ended {
        /// Which job.
        job: JobId,
        /// Why, unless every node left after a success.
        failure: Option<String>,
    },
    /// The answer to a question about a name: its port, or why the question failed.
    Answer {
        /// As in the question.
        ask: u32,
        /// The port.
        result: Result<String, String>,
    },
    /// Shows that the relay lives, and asks the node to show the same.
    Pulse,
}

/// A node introduces itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// Opens a name space of the relay.
    pub token: Option<String>,
    /// The job that the node is a part of; `None` if it is a whole job.
    pub team: Option<Team>,
    /// What reports call the node, such as its host's name.
    pub label: String,
}

/// A job of several nodes, which must agree on all but `index`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Team {
    /// What its nodes find each other by.
    pub name: String,
    /// How many there are.
    pub nodes: u32,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The module's BLAKE3 hash.
    pub module: [u8; 32],
    /// The settings that all ranks must share, in words.
    pub settings: String,
    /// The node's index; `None` takes the lowest that no other node asks for.
    pub index: Option<u32>,
}

/// A node's place in a job that has started.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    /// The node's address.
    pub node: NodeId,
    /// A random number that only the job's nodes know.
    pub secret: u64,
}

/// A frame cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("a frame is malformed: {0}")]
pub struct Malformed(postcard::Error);

/// Appends a header to a frame.
pub fn encode(header: &impl Serialize, frame: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(header, frame).expect("headers hold nothing that cannot be encoded")
}

/// Splits a frame into its header and the rest.
pub fn decode<'a, T: Deserialize<'a>>(frame: &'a [u8]) -> Result<(T, &'a [u8]), Malformed> {
    postcard::take_from_bytes(frame).map_err(Malformed)
}

/// The node that a frame is for or from, if it is a packet.
pub fn address(frame: &[u8]) -> Option<NodeId> {
    match frame.first_chunk::<PACKET_HEADER>()? {
        [0, node @ ..] => Some(NodeId(u64::from_le_bytes(*node))),
        _ => None,
    }
}

/// The header of a packet from a node, which takes the place of the one that it was sent with.
pub fn stamp(from: NodeId) -> [u8; PACKET_HEADER] {
    let mut header = [0; PACKET_HEADER];
    header[1..].copy_from_slice(&from.0.to_le_bytes());
    header
}
