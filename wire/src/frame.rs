//! A frame is one WebSocket message: a `postcard` header, and after a packet's header its payload.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{JobId, NodeId};

/// The protocol's version. Raise it whenever a frame changes, or what engines put in packets.
pub const VERSION: u32 = 4;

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
    /// The rest of the frame is for this node. If its job is over, the relay answers
    /// [`Ended`](FromRelay::Ended).
    Packet(NodeId),
    /// The first frame. The rest of it is a [`Hello`], if the version is the relay's.
    Version(u32),
    /// Asks to be told when a job ends, or at once if it does not run.
    Watch(JobId),
    /// `MPI_Publish_name`. The name lasts until it is unpublished or the job ends. Fails if it is
    /// taken.
    Publish {
        /// A request id, which the answer repeats.
        request: u32,
        /// The service name.
        service: String,
        /// The port name.
        port: String,
    },
    /// `MPI_Unpublish_name`. Fails unless this job has published the name for this port.
    Unpublish {
        /// A request id, which the answer repeats.
        request: u32,
        /// The service name.
        service: String,
        /// The port name.
        port: String,
    },
    /// `MPI_Lookup_name`.
    Lookup {
        /// A request id, which the answer repeats.
        request: u32,
        /// The service name.
        service: String,
    },
    /// Answers a [`Heartbeat`](FromRelay::Heartbeat).
    Heartbeat,
    /// The last frame: the node knows how its job ended, and says why if that was a failure.
    Leave(Option<String>),
    /// How many frames the node has received, heartbeats and acknowledgements apart. In a session
    /// that can be resumed, it is also the answer to a heartbeat. Direct links carry it too.
    Ack(u64),
    /// For another node of the same job.
    Route {
        /// That node's index.
        to: u32,
        /// What it is told.
        step: RouteStep,
    },
}

/// What a relay sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromRelay {
    /// The rest of the frame is from this node.
    Packet(NodeId),
    /// The last frame: why the relay ends the connection.
    Refused(String),
    /// The lowest indices of the job's nodes that have not connected yet.
    Waiting(Vec<u32>),
    /// All nodes have connected, and the job starts.
    Start(NodeIdentity),
    /// Follows a job's last packet, to the nodes that watch the job. Its own nodes get it only when
    /// one of them is lost.
    Ended {
        /// Which job.
        job: JobId,
        /// Why, unless every node left after a success.
        failure: Option<String>,
    },
    /// The reply to a `Publish`, `Unpublish` or `Lookup`.
    Answer {
        /// The request's id.
        request: u32,
        /// The port name, or why the request failed.
        result: Result<String, String>,
    },
    /// Shows that the relay is alive, and asks the node for a heartbeat in return.
    Heartbeat,
    /// How many of the node's frames the relay has handled, heartbeats and acknowledgements apart.
    /// It is the first frame of each connection of a session that can be resumed.
    Ack(u64),
    /// From another node of the same job.
    Route {
        /// That node's index.
        from: u32,
        /// What it says.
        step: RouteStep,
    },
    /// A job that survives that has lost a node. It follows the node's last packet, to the job's
    /// other nodes and to those that watch the job.
    NodeLost {
        /// Which node.
        node: NodeId,
        /// Why.
        cause: String,
    },
}

/// What two nodes tell each other about the route between them. A node that makes no direct links
/// ignores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RouteStep {
    /// Asks for an offer.
    Ask,
    /// Asks to be dialled.
    Offer(Box<Offer>),
    /// The sender's further packets come by the link.
    ToLink,
    /// They come through the relay again, starting with those that were not acknowledged.
    ToRelay {
        /// How many of the link's packets came before those.
        first: u64,
    },
}

/// How one node of a job can dial another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// Where the node listens.
    pub address: SocketAddr,
    /// Shows on which machine that is, for a loopback address.
    pub machine: [u8; 32],
    /// A random number, which the listener's greeting is made from.
    pub listener: [u8; 32],
    /// Admits the node that gets this offer, and no other.
    pub password: [u8; 32],
    /// The listener's key, if the link has TLS.
    pub public_key: Option<Vec<u8>>,
}

/// The handshake in a node's first frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// Authenticates the node, and selects its namespace in the relay.
    pub token: Option<String>,
    /// The job that the node is a part of; `None` if it is a whole job.
    pub job_info: Option<JobInfo>,
    /// What reports call the node, such as its host's name.
    pub label: String,
    /// `None` if the node's session ends with this connection.
    pub resume: Option<Resume>,
}

/// Starts a session that outlives its connection, or continues it on a new one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    /// A random number that names the session. The node chooses it, so that it can resume even if
    /// it has heard nothing yet.
    pub session: u128,
    /// As in [`ToRelay::Ack`].
    pub received: u64,
}

/// Describes a job of several nodes. All of them must send the same, but for `index`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobInfo {
    /// The name by which its nodes find each other.
    pub name: String,
    /// The number of nodes.
    pub nodes: u32,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The module's BLAKE3 hash.
    pub module: [u8; 32],
    /// The settings that all ranks must share, as text.
    pub settings: String,
    /// Whether the job goes on when it loses a node.
    pub survives: bool,
    /// The node's index; `None` takes the lowest that no other node asks for.
    pub index: Option<u32>,
}

/// What a node is told when its job starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeIdentity {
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

/// The header that the switch writes over a packet's own, to replace its destination by its source.
pub fn source_header(from: NodeId) -> [u8; PACKET_HEADER] {
    let mut header = [0; PACKET_HEADER];
    header[1..].copy_from_slice(&from.0.to_le_bytes());
    header
}
